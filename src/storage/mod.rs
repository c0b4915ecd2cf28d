//! The file.

mod codec;
