use triple_chevron::{kernel, launch};

#[kernel(ptx = env!("PTX"))]
unsafe fn scalars(a: f64, b: f64, c: u32, d: i32);

fn run() {
    unsafe { launch!(scalars<<<1, 1>>>(b: 1.0, a: 2.0, c: 3, 4)) };
}

fn main() {}
