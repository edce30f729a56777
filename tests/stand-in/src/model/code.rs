//! The members of `CUresult` that the model or a test uses.

use super::{Model, Status};
use crate::abi::Ptr;

macro_rules! codes {
    ($($name:ident = $code:literal, $words:literal;)*) => {
        $(#[allow(dead_code)] pub const $name: u32 = $code;)*

        /// The name and the description, each with a NUL.
        fn texts(code: u32) -> Status<[&'static str; 2]> {
            match code {
                $($code => Ok([concat!("CUDA_ERROR_", stringify!($name), "\0"), concat!($words, "\0")]),)*
                _ => Err(INVALID_VALUE),
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1, "invalid argument";
    OUT_OF_MEMORY = 2, "out of memory";
    NOT_INITIALIZED = 3, "initialization error";
    NO_DEVICE = 100, "no CUDA-capable device is detected";
    INVALID_DEVICE = 101, "invalid device ordinal";
    INVALID_IMAGE = 200, "device kernel image is invalid";
    INVALID_CONTEXT = 201, "invalid device context";
    NO_BINARY_FOR_GPU = 209, "no kernel image is available for execution on the device";
    INVALID_PTX = 218, "a PTX JIT compilation failed";
    UNSUPPORTED_PTX_VERSION = 222, "the provided PTX was compiled with an unsupported toolchain";
    INVALID_SOURCE = 300, "device kernel image is invalid";
    INVALID_HANDLE = 400, "invalid resource handle";
    ILLEGAL_STATE = 401, "the operation cannot be performed in the present state";
    NOT_FOUND = 500, "named symbol not found";
    ILLEGAL_ADDRESS = 700, "an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, "too many resources requested for launch";
    CONTEXT_IS_DESTROYED = 709, "context is destroyed";
    ASSERT = 710, "device-side assert triggered";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, "too many blocks in cooperative launch";
    NOT_SUPPORTED = 801, "operation not supported";
    STREAM_CAPTURE_UNSUPPORTED = 900, "operation not permitted when stream is capturing";
    STREAM_CAPTURE_INVALIDATED = 901, "operation failed due to a previous error during capture";
    STREAM_CAPTURE_ISOLATION = 905, "dependency created on uncaptured work in another stream";
    CAPTURED_EVENT = 907, "operation not permitted on an event last recorded in a capturing stream";
    INVALID_CLUSTER_SIZE = 912, "a kernel launch error has occurred due to cluster misconfiguration";
    UNKNOWN = 999, "unknown error";
}

impl Model {
    pub fn error_name(&mut self, code: u32, name: Ptr<*const u8>) -> Status {
        name.set(texts(code)?[0].as_ptr())
    }

    pub fn error_string(&mut self, code: u32, words: Ptr<*const u8>) -> Status {
        words.set(texts(code)?[1].as_ptr())
    }
}
