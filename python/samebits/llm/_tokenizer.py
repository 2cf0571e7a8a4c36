"""Text and chat messages to tokens, and back."""

from __future__ import annotations

import functools
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import tokenizers

from samebits import errors
from samebits.llm._settings import Settings


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise errors.ValueError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise errors.ValueError(f"{path} must be UTF-8: {error}") from None


def _begin_with(pipeline: tokenizers.Tokenizer, bos: str, settings: Settings) -> None:
    """Some folders ask for a BOS token only in their settings, and not in their pipeline."""
    if (token := pipeline.token_to_id(bos)) is None:
        settings.refuse("add_bos_token", "there is no bos_token in the vocabulary")
    if pipeline.encode("").ids[:1] != [token]:
        pipeline.post_processor = tokenizers.processors.TemplateProcessing(
            single=[bos, "$A"], special_tokens=[(bos, token)]
        )


class Tokenizer:
    """A pipeline that reads a control token only from its alias, which no user's text can spell."""

    def __init__(self, pipeline: tokenizers.Tokenizer, template: str | None, named: dict[str, str]) -> None:
        self._pipeline, self._template, self._named = pipeline, template, named
        pipeline.no_padding()
        pipeline.no_truncation()
        pipeline.encode_special_tokens = True  # as plain text
        self._secret = secrets.token_hex(16)
        controls = {
            token: each for token, each in pipeline.get_added_tokens_decoder().items() if each.special
        }
        self._aliases = {each.content: f"<{self._secret}:{token}>" for token, each in controls.items()}
        pipeline.add_tokens(
            [
                tokenizers.AddedToken(
                    self._aliases[each.content],
                    lstrip=each.lstrip,
                    rstrip=each.rstrip,
                    normalized=each.normalized,
                )
                for each in controls.values()
            ]
        )
        self._meanings = {
            pipeline.token_to_id(self._aliases[each.content]): token for token, each in controls.items()
        }
        longest_first = sorted(self._aliases, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._starts = tuple({name[:end] for name in self._aliases for end in range(1, len(name))})

    @staticmethod
    def from_folder(folder: Path) -> Tokenizer:
        source = _read_text(path := folder / "tokenizer.json")
        try:
            pipeline = tokenizers.Tokenizer.from_str(source)
        except Exception as error:  # the library has no class of its own
            raise errors.ValueError(f"{path} is malformed: {error}") from None
        settings = Settings.read(folder / "tokenizer_config.json", optional=True)
        template = settings.get("chat_template")
        if isinstance(template, list):
            templates = settings.list_of("chat_template", dict)
            template = next(
                (each.get("template") for each in templates if each.get("name") == "default"), None
            )
        if (path := folder / "chat_template.jinja").exists():
            template = _read_text(path)
        if not isinstance(template, str | None):
            settings.refuse("chat_template", "it must be a string")
        named = {}
        for file in (Settings.read(folder / "special_tokens_map.json", optional=True), settings):
            for name, value in file.values.items():
                if name.endswith("_token") and isinstance(value, str | dict):
                    named[name] = value if isinstance(value, str) else file.section(name).text("content")
        if settings.flag("add_bos_token"):
            _begin_with(pipeline, named.get("bos_token", ""), settings)
        return Tokenizer(pipeline, template, named)

    @property
    def has_template(self) -> bool:
        return self._template is not None

    def encode(self, text: str) -> list[int]:
        """Text as it stands, control tokens included, after any BOS token."""
        return self._encode(self._with_aliases(text), add_special_tokens=True)

    def encode_chat(self, messages: Sequence[Mapping[str, Any]]) -> list[int]:
        """The messages and the start of the reply. Only the template can write control tokens."""
        for message in messages:
            if not isinstance(message, Mapping) or "role" not in message or "content" not in message:
                raise errors.ValueError(f"a chat message needs a role and a content, but got {message!r}")
        render = self._compiled_template.render
        try:
            text = render(messages=self._broken_up(messages), add_generation_prompt=True, **self._named)
        except Exception as error:  # a template can raise anything
            raise errors.ValueError(f"the chat template refuses these messages: {error}") from None
        return self._encode(self._with_aliases(text).replace(self._gap, ""), add_special_tokens=False)

    def decode(self, tokens: Sequence[int], *, controls: bool = False) -> str:
        # A model may have more rows than tokens, and those have the numbers of the aliases.
        known = [token for token in tokens if token not in self._meanings]
        return str(self._pipeline.decode(known, skip_special_tokens=not controls))

    def decode_after(self, before: Sequence[int], tokens: Sequence[int]) -> str:
        """What `tokens` add to the text. SentencePiece would drop their first space if they stood alone."""
        lead, whole = self.decode(before), self.decode([*before, *tokens])
        return whole[len(lead) :] if whole.startswith(lead) else self.decode(tokens)

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise errors.ValueError(f"the prompt is not valid Unicode: {error}") from None
        tokens = self._pipeline.encode(text, add_special_tokens=add_special_tokens).ids
        return [self._meanings.get(token, token) for token in tokens]

    def _with_aliases(self, text: str) -> str:
        return self._control.sub(lambda match: self._aliases[match[0]], text)

    @property
    def _gap(self) -> str:
        return f"[{self._secret}]"

    def _broken_up(self, value: Any) -> Any:
        """With a gap inside whatever spells a control token."""
        if isinstance(value, str):
            text = self._control.sub(lambda match: self._gap.join(match[0]), value)
            # The template may put another string right after this one, which could finish what this starts.
            body = text.rstrip()
            return body + self._gap + text[len(body) :] if body.endswith(self._starts) else text
        if isinstance(value, Mapping):
            return {self._broken_up(key): self._broken_up(item) for key, item in value.items()}
        return [self._broken_up(item) for item in value] if isinstance(value, list | tuple) else value

    @functools.cached_property
    def _compiled_template(self) -> Any:
        import jinja2.sandbox

        def raise_exception(message: str) -> NoReturn:
            raise jinja2.TemplateError(message)

        if self._template is None:
            raise errors.ValueError("the model has no chat template, so give it text or token ids")
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
        # There is no strftime_now, so that a prompt is the same on any day. Templates then take a fixed date.
        environment.globals.update(raise_exception=raise_exception, tools=None, documents=None)
        # These tags only mark the assistant's words for training.
        source = re.sub(r"({%-?\s*(?:end)?)generation(\s*-?%})", r"\1with\2", self._template)
        try:
            return environment.from_string(source)
        except jinja2.TemplateError as error:
            raise errors.ValueError(f"the model's chat template is malformed: {error}") from None


class TextStream:
    """The text of tokens that come a few at a time. One character may take several tokens."""

    def __init__(self, tokenizer: Tokenizer, prompt: Sequence[int]) -> None:
        self._tokenizer, self._before, self._held, self._given = tokenizer, list(prompt), list[int](), 0

    def add(self, tokens: Sequence[int]) -> str:
        self._held += tokens
        text = self._tokenizer.decode_after(self._before, self._held)
        if not text or text.endswith("\N{REPLACEMENT CHARACTER}"):
            return ""
        self._before, self._held, self._given = self._held, [], self._given + len(text)
        return text

    def finish(self, whole: str) -> str:
        return whole[self._given :]
