//! The Helm charts, tested as far as they can be without a container engine.

mod install;
mod monitoring;
mod network;
mod running;
mod support;
mod values;
mod workloads;
