//! Where tensors live: on a GPU, or on the CPU target.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, DeviceRepr};
use triple_chevron::{Cpu, Result};

pub enum Device {
    Cpu(Cpu),
    Gpu(Arc<CudaStream>),
}

pub enum Storage<T> {
    Cpu(Vec<T>),
    Gpu(CudaSlice<T>),
}

/// Compiles `$body` for each kind of device, with `$backend` as its launch target.
macro_rules! dispatch {
    ($device:expr, |$backend:ident| $body:expr) => {
        match $device {
            $crate::device::Device::Cpu($backend) => $body,
            $crate::device::Device::Gpu($backend) => $body,
        }
    };
}
pub(crate) use dispatch;

impl Device {
    pub fn upload<T: DeviceRepr>(&self, values: Vec<T>) -> Result<Storage<T>> {
        Ok(match self {
            Self::Cpu(_) => Storage::Cpu(values),
            Self::Gpu(stream) => Storage::Gpu(stream.clone_htod(&values)?),
        })
    }
}

impl<T: DeviceRepr + Clone> Storage<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Cpu(values) => values.len(),
            Self::Gpu(slice) => slice.len(),
        }
    }

    pub fn download(&self) -> Result<Vec<T>> {
        Ok(match self {
            Self::Cpu(values) => values.clone(),
            Self::Gpu(slice) => slice.stream().clone_dtoh(slice)?,
        })
    }
}

/// Gives a storage's elements in the form that a launch target takes.
pub trait Backend<T> {
    type Buffer;
    type View<'a>
    where
        T: 'a;

    fn buffer<'a>(&self, storage: &'a Storage<T>) -> &'a Self::Buffer;
    fn buffer_mut<'a>(&self, storage: &'a mut Storage<T>) -> &'a mut Self::Buffer;
    fn view<'a>(&self, storage: &'a Storage<T>, start: usize) -> Self::View<'a>;

    fn optional<'a>(&self, storage: &'a Option<Storage<T>>) -> Option<&'a Self::Buffer> {
        storage.as_ref().map(|storage| self.buffer(storage))
    }
}

impl<T> Backend<T> for Cpu {
    type Buffer = Vec<T>;
    type View<'a>
        = &'a [T]
    where
        T: 'a;

    fn buffer<'a>(&self, storage: &'a Storage<T>) -> &'a Vec<T> {
        let Storage::Cpu(values) = storage else { panic!("the tensor is on a GPU") };
        values
    }

    fn buffer_mut<'a>(&self, storage: &'a mut Storage<T>) -> &'a mut Vec<T> {
        let Storage::Cpu(values) = storage else { panic!("the tensor is on a GPU") };
        values
    }

    fn view<'a>(&self, storage: &'a Storage<T>, start: usize) -> &'a [T] {
        &self.buffer(storage)[start..]
    }
}

impl<T> Backend<T> for Arc<CudaStream> {
    type Buffer = CudaSlice<T>;
    type View<'a>
        = CudaView<'a, T>
    where
        T: 'a;

    fn buffer<'a>(&self, storage: &'a Storage<T>) -> &'a CudaSlice<T> {
        let Storage::Gpu(slice) = storage else { panic!("the tensor is on the CPU") };
        slice
    }

    fn buffer_mut<'a>(&self, storage: &'a mut Storage<T>) -> &'a mut CudaSlice<T> {
        let Storage::Gpu(slice) = storage else { panic!("the tensor is on the CPU") };
        slice
    }

    fn view<'a>(&self, storage: &'a Storage<T>, start: usize) -> CudaView<'a, T> {
        self.buffer(storage).slice(start..)
    }
}
