#![deny(warnings)]

use triple_chevron::kernel;

#[kernel(ptx = concat!(env!("UI"), "/empty.ptx"), allow_empty)]
pub unsafe fn anything(x: &[f32]);

fn main() {}
