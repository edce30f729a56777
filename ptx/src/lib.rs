//! Reads the kernels, parameters and variables of a PTX module.
