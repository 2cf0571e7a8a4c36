//! Runs a language model that `samebits.llm` exported, with no Python: token ids in, token ids out.
//!
//!     generate FILE DEVICE MAX_TOKENS SEED TOKEN...

use std::error::Error;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use samebits::{Array, Device, Value};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.len() < 6 {
        return Err("usage: generate FILE DEVICE MAX_TOKENS SEED TOKEN...".into());
    }
    let device = Device::new(&arguments[2])?;
    // SAFETY: whoever names the file trusts it, as they would a program.
    let model = unsafe { samebits::load_trusted(&arguments[1], &device) }?;
    let (metadata, max_tokens) = (model.metadata()?, arguments[3].parse::<usize>()?);
    let seed = Array::from_slice(&[arguments[4].parse::<u64>()?], &[1], &device)?;
    let prompt: Vec<i32> = arguments[5..].iter().map(|token| token.parse()).collect::<Result<_, _>>()?;
    if prompt.len() + max_tokens > metadata["max_length"].parse()? {
        return Err(format!("the model was exported for at most {} tokens", metadata["max_length"]).into());
    }
    let stops: Vec<u64> =
        metadata["stop_tokens"].split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    model.prepare("step")?;

    // The state is moved into each call, which therefore updates it in place.
    let mut result = Value::Dict(vec![("state".into(), model.call("start", ())?)]);
    let feed = |result: &mut Value, tokens: Array| -> samebits::Result<()> {
        *result = model.call("step", (result.take::<Value>("state")?, tokens, &seed))?;
        Ok(())
    };
    for part in prompt.chunks(metadata["chunk"].parse()?) {
        feed(&mut result, Array::from_slice(part, &[part.len()], &device)?)?;
    }
    device.synchronize()?;

    // A token goes to the next step on the device, so a GPU can run many steps ahead of the host.
    let steps_ahead = if device == Device::default() { 1 } else { 16 };
    let began = Instant::now();
    let mut record = Vec::new(); // each hash and its token, as a digest takes them
    let mut waiting: Vec<Array> = Vec::new();
    let mut steps = 0;
    'generation: while steps < max_tokens {
        if steps > 0 {
            let token = result.take("token")?;
            feed(&mut result, token)?;
        }
        waiting.push(result.take("choice")?);
        steps += 1;
        if waiting.len() < steps_ahead && steps < max_tokens {
            continue;
        }
        for choice in waiting.drain(..) {
            let token_and_hash = choice.to_vec::<u64>()?;
            record.extend(token_and_hash[1].to_le_bytes());
            record.extend((token_and_hash[0] as u32).to_le_bytes());
            print!("{} ", token_and_hash[0]);
            if stops.contains(&token_and_hash[0]) {
                break 'generation;
            }
        }
    }
    let speed = (steps as f64 - 1.0) / began.elapsed().as_secs_f64();
    eprintln!("{speed:.1} tokens a second; {} kernels compiled", model.stats("step")?.compiles);

    println!();
    let mut digest = Command::new("sha256sum").stdin(Stdio::piped()).spawn()?;
    digest.stdin.take().ok_or("sha256sum has no input")?.write_all(&record)?;
    digest.wait()?;
    Ok(())
}
