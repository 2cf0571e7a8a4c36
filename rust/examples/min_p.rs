//! Min-p filtering as one compiled kernel, on a slice that is read in place.

use samebits::{compile, ops, Array, Borrowed, Number, Result};

fn min_p(logits: Array, p: Number) -> Result<Array> {
    let probabilities = ops::softmax(&logits)?;
    let top = ops::max_with(&probabilities).axes(-1).keepdims(true).call()?;
    ops::r#where(ops::less(&probabilities, (top * p)?)?, f32::NEG_INFINITY, &logits)
}

fn main() -> Result<()> {
    let filter = compile(min_p)?;
    let logits = [2.0f32, 1.0, 0.0, -1.0];
    for p in [0.3, 0.1] {
        println!("{p}: {:?}", filter.call((Borrowed::new(&logits, &[4])?, p))?.as_slice::<f32>()?);
    }
    Ok(())
}
