//! Argument lists that are put together at run time.

use triple_chevron::ErrorKind::Signature;
use triple_chevron::{Args, JitOptions, Module, launch};

use crate::common::assert_error;
use crate::plain;

on_both_targets! {
    fn a_list_holds_values_buffers_and_null(bench: Bench) {
        let gather = plain().kernel("gather").unwrap();
        let a = bench.upload(&[0.5f32]);
        let b = bench.upload(&[-3i16]);
        let c = bench.upload(&[20f64]);
        for (c, wanted) in [(Some(&c), 217.5), (None, 1197.5)] {
            let mut y = bench.upload(&[0f32]);
            let mut args = Args::new();
            args.buffer_mut(&mut y).buffer(&a).buffer(&b);
            match c {
                Some(c) => args.buffer(c),
                None => args.address(0),
            };
            args.value(200u8);
            // SAFETY: it touches one element of each buffer, and allows null for `c`.
            unsafe { launch!(gather<<<1, 1, 0, bench.target()>>>(args)) }.unwrap();
            assert_eq!(bench.download(&y), [wanted]);
        }
    }

    fn a_borrowed_list_launches_again(bench: Bench) {
        let axpy = plain().kernel("axpy").unwrap();
        let x = bench.upload(&[1f32]);
        let mut y = bench.upload(&[0f32]);
        let mut args = Args::new();
        args.value(1usize).value(3f32).buffer(&x).buffer_mut(&mut y);
        for _ in 0..2 {
            // SAFETY: both buffers have one element.
            unsafe { launch!(axpy<<<1, 1, 0, bench.target()>>>(&mut args)) }.unwrap();
        }
        drop(args);
        assert_eq!(bench.download(&y), [6.0]);
    }

    fn each_launch_checks_its_list(bench: Bench) {
        let axpy = plain().kernel("axpy").unwrap();
        let x = bench.upload(&[1f32]);
        let mut y = bench.upload(&[0f32]);
        let mut short = Args::new();
        let mut mistyped = Args::new();
        short.value(1usize).buffer(&x);
        mistyped.value(1usize).value(2.0).buffer(&x).buffer_mut(&mut y);
        for (args, words) in [
            (Args::new(), "kernel `axpy`: it takes 4 argument(s), but the list has 0"),
            (short, "kernel `axpy`: it takes 4 argument(s), but the list has 2"),
            (mistyped, "`argument 2: f64` is a 64-bit float, but parameter 2 of `axpy` is `.f32`"),
        ] {
            // SAFETY: it is refused.
            assert_error(unsafe { launch!(axpy<<<1, 1, 0, bench.target()>>>(args)) }, Signature, words);
        }
        assert_eq!(bench.download(&y), [0.0]);
    }

    fn a_wrong_list_is_refused_again_and_after_a_right_one(bench: Bench) {
        let axpy = plain().kernel("axpy").unwrap();
        let x = bench.upload(&[1f32]);
        let mut y = bench.upload(&[0f32]);
        for is_right in [true, false, false, true] {
            let mut args = Args::new();
            args.value(1usize);
            if is_right { args.value(2f32) } else { args.value(2u32) };
            args.buffer(&x).buffer_mut(&mut y);
            // SAFETY: both buffers have one element.
            let outcome = unsafe { launch!(axpy<<<1, 1, 0, bench.target()>>>(args)) };
            assert_eq!(outcome.is_ok(), is_right);
        }
        assert_eq!(bench.download(&y), [4.0]);
    }

    fn a_list_is_checked_against_cpp_types(bench: Bench) {
        let module = Module::from_ptx(include_str!("kernels/cpp.ptx"), JitOptions::new()).unwrap();
        let scale = module.kernel("scale<float>").unwrap();
        let mut y = bench.upload(&[1f64]);
        let mut args = Args::new();
        args.value(1usize).value(2f32).buffer_mut(&mut y);
        // SAFETY: it is refused.
        let error = unsafe { launch!(scale<<<1, 1, 0, bench.target()>>>(args)) }.unwrap_err();
        assert_eq!(error.to_string(), "kernel `scale<float>`: `argument 3: &mut [f64]`, but parameter 3 of `scale<float>` is `float*`");
    }
}
