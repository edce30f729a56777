use triple_chevron::kernel;

#[kernel(ptx = "missing.ptx")]
unsafe fn missing();

#[kernel(ptx = concat!(env!("UI"), "/broken.ptx"))]
unsafe fn broken();

#[kernel(ptx = concat!(env!("UI"), "/empty.ptx"))]
unsafe fn empty();

#[kernel(ptx = concat!(env!("NEVER_SET"), "/k.ptx"))]
unsafe fn unset();

#[kernel(ptx = PATH)]
unsafe fn constant();

fn main() {}
