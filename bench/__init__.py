"""Times samebits beside torch.compile, jax.jit and mx.compile. Run it with `./dev bench`."""
