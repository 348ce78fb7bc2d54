//! The bundled models.

mod kv;
mod register;
mod reply;

pub use kv::{Kv, KvInput};
pub use register::{CasInput, CasRegister, Register, RegisterInput};

pub use reply::Reply;
