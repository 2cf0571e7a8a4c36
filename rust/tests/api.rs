use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::Arc;

use samebits::*;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/bundle/export-1.samebits");

fn floats(elements: &[f32]) -> Array {
    Array::from_slice(elements, &[elements.len()], &Device::default()).unwrap()
}

fn address(array: &Array) -> *const f32 {
    array.as_slice().unwrap().as_ptr()
}

#[test]
fn operations_take_their_options_by_name() -> Result<()> {
    let x = ops::reshape(&ops::arange_with(0, 6).dtype(DType::Float32).call()?, [2, 3])?;
    assert_eq!((x.dtype(), x.shape()?, x.device()), (DType::Float32, vec![2, 3], Device::default()));
    assert_eq!(ops::sum(&x)?.item()?.to_f64()?, 15.0);
    assert_eq!(ops::sum_with(&x).keepdims(true).call()?.shape()?, [1, 1]);
    assert_eq!(ops::sum_with(&x).axes(1).call()?.to_vec::<f32>()?, [3.0, 12.0]);
    assert_eq!(ops::slice(&x, &[(..).into(), (1..).into()])?.to_vec::<f32>()?, [1.0, 2.0, 4.0, 5.0]);
    assert_eq!(ops::top_k(&x, 1)?.1.to_vec::<i64>()?, [2, 2]);
    assert_eq!(((1.0f64 - &(-&x)?)? / 2)?.as_slice::<f32>()?[..2], [0.5, 1.0]);
    assert_eq!(ops::less(&x, 1)?.to_bytes()?, [1, 0, 0, 0, 0, 0]);
    assert_eq!(ops::random_normal_with(&ops::random_key(u64::MAX)?).shape([4]).call()?.ndim(), 1);
    let weights = ops::quantize(&ops::full([3, 32], 4.0)?, "Q4_0")?;
    assert_eq!((weights.format()?, weights.shape()?), ("Q4_0".into(), vec![3, 32]));
    Ok(())
}

#[test]
fn errors_have_a_kind_and_the_cause() {
    let (x, cpu) = (floats(&[1.0, 2.0]), Device::default());
    let error = (&x + floats(&[1.0; 3])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
    assert!(error.to_string().contains("broadcast"), "{error}");
    assert_eq!(x.to_vec::<i32>().unwrap_err().kind(), ErrorKind::Type);
    assert_eq!(ops::flip(&x).unwrap().as_slice::<f32>().unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(Array::from_vec(vec![1u8], &[usize::MAX, 2]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(x.to(&Device::new("abacus").unwrap()).unwrap_err().kind(), ErrorKind::Device);
    assert_eq!(load("absent", &cpu).unwrap_err().kind(), ErrorKind::File);
}

#[test]
fn a_compiled_closure_has_the_eager_bits_for_any_size_and_number() -> Result<()> {
    let bias = floats(&[0.25]);
    let body = |x: Array, scale: Number| {
        let mean = (ops::sum(&x)? / &x.dims()?.0[0])?;
        Ok((ops::tanh(((&x * (&scale + 1)?)? + &bias)?)?, mean))
    };
    let function = compile_with(CompileOptions::default().shapeless(), body)?;
    for (x, scale) in [(floats(&[0.1, 0.2]), 0.5), (floats(&[0.3; 7]), 2.0)] {
        let (got, expected) = (function.call((&x, scale))?, body(x, scale.into())?);
        assert_eq!((got.0.to_bytes()?, got.1.to_bytes()?), (expected.0.to_bytes()?, expected.1.to_bytes()?));
    }
    assert_eq!(function.stats()?.traces, 1);
    assert!(function.explain((&bias, 1.0))?.contains("tanh"));
    assert_eq!(function.call((&bias,)).unwrap_err().to_string(), "the function takes 2 arguments, not 1");

    let count = compile(|all: &[Value]| ops::full([1], all.len()))?;
    assert_eq!(count.call(vec![&bias; 11])?.item()?.to_i64()?, 11);
    Ok(())
}

#[test]
fn the_errors_and_panics_of_a_closure_come_through() -> Result<()> {
    let refusal = Error::new(ErrorKind::Value, "too large");
    let function = compile(|x: Array, n: Number| match n.to_i64()? {
        0 => panic!("zero"),
        1 => Ok(x),
        _ => Err(refusal.clone()),
    })?;
    let x = floats(&[1.0]);
    assert_eq!(function.call((&x, 2)).unwrap_err(), refusal);
    assert!(catch_unwind(AssertUnwindSafe(|| function.call((&x, 0)))).is_err());
    assert_eq!(function.call((&x, 1))?.as_slice::<f32>()?, [1.0]);
    Ok(())
}

#[test]
fn only_an_array_that_nothing_else_sees_is_overwritten() -> Result<()> {
    let double = compile_with(CompileOptions::default().donate(&[0]), |x: Array| x * 2)?;
    let x = Array::from_vec(vec![1.0f32; 64], &[64])?;
    let (slice, view) = (x.as_slice::<f32>()?, ops::reshape(&x, [8, 8])?);
    double.call((&x,))?;
    double.call((view,))?;
    assert_eq!(slice, [1.0; 64]);
    let before = address(&x);
    let doubled = double.call((x,))?;
    assert_eq!((address(&doubled), doubled.as_slice::<f32>()?[0]), (before, 2.0));
    Ok(())
}

#[test]
fn adopted_memory_is_released_once_even_on_failure() -> Result<()> {
    let (mut data, owner, cpu) = ([3.0f32], Arc::new(()), Device::default());
    let mut adopt = |size| unsafe {
        Array::adopt(data.as_mut_ptr().cast(), DType::Float32, &[size], &cpu, true, owner.clone())
    };
    assert!(adopt(-1).is_err());
    let view = ops::reshape(&adopt(1)?, [1, 1])?;
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(view);
    assert_eq!(Arc::strong_count(&owner), 1);
    Ok(())
}

#[test]
fn no_result_outlives_a_borrowed_slice() -> Result<()> {
    let both = compile(|x: Array| Ok(((&x + 1)?, x)))?;
    let mut elements = vec![1.0f32, 2.0];
    let (sum, same) = both.call((Borrowed::new(&elements, &[2])?,))?;
    let outer = compile(|| both.call((Borrowed::new(&[5.0f32], &[1])?,)))?;
    elements.fill(0.0);
    assert_eq!((sum.to_vec::<f32>()?, same.to_vec::<f32>()?), (vec![2.0, 3.0], vec![1.0, 2.0]));
    assert_eq!(outer.call(())?.0.to_vec::<f32>()?, [6.0]);
    Ok(())
}

#[test]
fn threads_share_functions_bundles_and_arrays() -> Result<()> {
    let (square, x) = (compile(|x: Array| &x * &x)?, floats(&[3.0]));
    let bundle = load(SAMPLE, &Device::default())?;
    std::thread::scope(|scope| {
        let work =
            || Ok((square.call((&x,))?, bundle.call::<(Array, Array)>("loops", (ops::ones([3, 2])?,))?));
        for thread in [scope.spawn(work), scope.spawn(work)] {
            let results: Result<_> = thread.join().unwrap();
            let (squared, (sums, _)) = results?;
            assert_eq!((squared.to_vec::<f32>()?, sums.to_vec::<f32>()?), (vec![9.0], vec![2.0, 3.0, 3.5]));
        }
        Ok(())
    })
}

#[test]
fn a_loaded_function_keeps_its_names_and_nesting() -> Result<()> {
    let bundle = load(SAMPLE, &Device::default())?;
    assert!(bundle.names()?.contains(&"dense".into()) && describe(SAMPLE)?.contains("function dense("));
    assert_eq!(bundle.metadata()?["purpose"], "a sample ✓");
    bundle.prepare("dense")?;
    let x = [0.0f32; 64];
    let dense = |n: i32| {
        let named = vec![("mode", "fast".into()), ("scale", 0.5.into())];
        bundle.call_named::<Value>("dense", (Borrowed::new(&x, &[2, 32])?, n), named)
    };
    let mut result = dense(4)?;
    assert_eq!(result.take::<Array>("y")?.as_slice::<f32>()?[17], 1.0);
    let (_, half, mode, _): (Array, Number, String, Value) = result.take("rest")?;
    assert_eq!((half.to_i64()?, mode.as_str()), (3, "fast"));
    assert_eq!(dense(9).unwrap_err().to_string(), "dense: n was exported from 0 to 5, but is 9");
    Ok(())
}

#[test]
fn the_safe_load_outlasts_what_happens_to_the_file() -> Result<()> {
    let path = std::env::temp_dir().join(format!("samebits-{}.samebits", std::process::id()));
    std::fs::copy(SAMPLE, &path).unwrap();
    let bundle = load(&path, &Device::default())?;
    let is_mapped =
        std::fs::read_to_string("/proc/self/maps").unwrap_or_default().contains(path.to_str().unwrap());
    std::fs::remove_file(&path).unwrap();
    assert!(!is_mapped && !bundle.names()?.is_empty());
    Ok(())
}
