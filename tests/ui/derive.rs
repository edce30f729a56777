use triple_chevron::KernelArg;

#[derive(KernelArg)]
struct Reordered(u8, u32);

#[derive(KernelArg)]
enum Unsized {
    A,
}

#[derive(KernelArg)]
#[repr(C)]
enum Tagged {
    A(u32),
}

#[derive(KernelArg)]
#[repr(C)]
union Either {
    a: u32,
}

#[derive(KernelArg)]
#[repr(C)]
struct OnTheHost(Box<u32>);

fn main() {}
