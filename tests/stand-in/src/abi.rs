//! Turns the words of a C call into the arguments of a method of the model.
//!
//! The model takes pointers as [`Ptr`], which trusts the caller to keep `cuda.h`'s contract.

use std::ffi::CStr;

use crate::model::{Model, Status};

/// An argument of a driver function.
pub(crate) trait Arg {
    /// # Safety
    /// A pointer must be null, or valid for what `cuda.h` says the function does with it.
    unsafe fn from_word(word: u64) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Arg for $integer {
            unsafe fn from_word(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}
integers!(u8, u32, u64, usize);

/// A pointer that the program under test passed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Ptr<T>(*mut T);

// SAFETY: `cuLinkCreate` keeps its options, and its caller keeps them valid for every thread.
unsafe impl<T> Send for Ptr<T> {}

impl<T> Arg for Ptr<T> {
    unsafe fn from_word(word: u64) -> Self {
        Self(word as *mut T)
    }
}

impl<T: Copy> Ptr<T> {
    pub fn null() -> Self {
        Self(std::ptr::null_mut())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn at(self, index: usize) -> Self {
        Self(self.0.wrapping_add(index))
    }

    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    pub fn get(self) -> T {
        assert!(!self.is_null(), "the driver was given a null pointer to read");
        // SAFETY: the promise of `from_word`.
        unsafe { self.0.read_unaligned() }
    }

    /// Writes an output, unless the caller did not ask for it.
    pub fn set(self, value: T) -> Status {
        if !self.is_null() {
            // SAFETY: the promise of `from_word`.
            unsafe { self.0.write_unaligned(value) };
        }
        Ok(())
    }

    pub fn read(self, count: usize) -> Vec<T> {
        (0..count).map(|index| self.at(index).get()).collect()
    }

    pub fn write(self, values: &[T]) -> Status {
        values.iter().enumerate().try_for_each(|(index, &value)| self.at(index).set(value))
    }
}

impl Ptr<u8> {
    pub fn string(self) -> String {
        // SAFETY: the promise of `from_word`, for a parameter that is a C string.
        unsafe { CStr::from_ptr(self.0.cast()) }.to_string_lossy().into_owned()
    }

    /// Writes as much of `text` as fits, with a NUL, and returns how much that was.
    pub fn write_string(self, text: &str, capacity: usize) -> usize {
        let Some(room) = capacity.checked_sub(1) else {
            return 0;
        };
        let text = &text.as_bytes()[..text.len().min(room)];
        let _ = self.write(&[text, &[0]].concat());
        text.len()
    }
}

/// A method of the model that C can call. `Args` only tells the implementations apart.
pub(crate) trait Method<Args>: Send + Sync + 'static {
    /// The size of each argument in bytes.
    const SIZES: &[usize];

    /// # Safety
    /// As for [`Arg::from_word`].
    unsafe fn call(&self, model: &mut Model, words: &[u64]) -> Status;
}

macro_rules! methods {
    () => { methods!(@one); };
    ($first:ident $($rest:ident)*) => { methods!(@one $first $($rest)*); methods!($($rest)*); };
    (@one $($arg:ident)*) => {
        impl<M, $($arg: Arg),*> Method<($($arg,)*)> for M
        where
            M: Fn(&mut Model, $($arg),*) -> Status + Send + Sync + 'static,
        {
            const SIZES: &[usize] = &[$(size_of::<$arg>()),*];

            #[allow(non_snake_case)]
            unsafe fn call(&self, model: &mut Model, words: &[u64]) -> Status {
                let &[$($arg),*] = words else { unreachable!("the library is made from `SIZES`") };
                // SAFETY: the caller's promise.
                self(model, $(unsafe { $arg::from_word($arg) }),*)
            }
        }
    };
}
methods!(A B C D E F G H I J K);
