//! A kernel that takes slices. It is `no_core`, so it builds without nvptx64's standard library.

#![feature(abi_ptx, intrinsics, lang_items, link_llvm_intrinsics, no_core, rustc_attrs)]
#![allow(improper_ctypes_definitions, improper_gpu_kernel_arg, internal_features)]
#![no_core]

/// Writes `x`, backwards, to the end of `y`. Nothing but the slices gives their lengths.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn reverse(x: &[u32], y: *mut [u32]) {
    unsafe {
        let i = block() as usize * threads() as usize + thread() as usize;
        let (x_len, y_len): (usize, usize) = (ptr_metadata(x), ptr_metadata(y));
        if i < x_len && i < y_len {
            *offset(y as *mut u32, y_len - 1 - i) = *offset(x as *const [u32] as *const u32, i);
        }
    }
}

// The rest is the little of `core` that the kernel needs.

unsafe extern "C" {
    #[link_name = "llvm.nvvm.read.ptx.sreg.ctaid.x"]
    fn block() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.ntid.x"]
    fn threads() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    fn thread() -> u32;
}

#[rustc_intrinsic]
fn ptr_metadata<P: PointeeSized, M>(pointer: *const P) -> M;
#[rustc_intrinsic]
unsafe fn offset<P, D>(pointer: P, elements: D) -> P;

#[lang = "pointee_sized"]
pub trait PointeeSized {}
#[lang = "meta_sized"]
pub trait MetaSized: PointeeSized {}
#[lang = "sized"]
pub trait Sized: MetaSized {}
#[lang = "freeze"]
pub trait Freeze {}
#[lang = "drop_glue"]
pub unsafe fn drop_glue<T: PointeeSized>(_: &mut T) {}
#[lang = "copy"]
pub trait Copy {}
impl Copy for u32 {}
impl Copy for usize {}
impl<T: PointeeSized> Copy for *mut T {}

macro_rules! operator {
    ($lang:literal $trait:ident $method:ident $sign:tt) => {
        #[lang = $lang]
        pub trait $trait<Other> {
            type Output;
            fn $method(self, other: Other) -> Self::Output;
        }
        impl $trait<usize> for usize {
            type Output = usize;
            fn $method(self, other: usize) -> usize {
                self $sign other
            }
        }
    };
}
operator!("add" Add add +);
operator!("sub" Sub sub -);
operator!("mul" Mul mul *);

#[lang = "legacy_receiver"]
pub trait LegacyReceiver {}
impl<T: PointeeSized> LegacyReceiver for &T {}
#[lang = "partial_ord"]
pub trait PartialOrd<Other> {
    fn lt(&self, other: &Other) -> bool;
}
impl PartialOrd<usize> for usize {
    fn lt(&self, other: &usize) -> bool {
        *self < *other
    }
}
