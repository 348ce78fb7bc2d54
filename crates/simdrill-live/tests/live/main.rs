//! The injector and the proxy, in this process, over loopback.

mod calls;
mod fixture;

mod admin;
mod delays;
mod drain;
mod faults;
mod grpc;
mod invisible;
mod layer;
mod manual;
mod proxy;
mod streams;
mod tcp;
