//! Black-box tests of the program. They are one binary, so that it is linked once.

mod access;
mod admission;
mod api;
mod api_client;
mod clients;
mod code_map;
mod commands;
mod debugger;
mod demo;
mod durability;
mod fixtures;
mod fuzz;
mod gate;
mod gateways;
mod inputs;
mod main_job;
mod manual;
mod mcp;
mod mirror;
mod operators;
#[path = "../../journal/tests/journal/ports.rs"]
mod ports;
mod relations;
mod released_paths;
mod replicas;
mod shards;
mod support;
mod traffic;
mod transcript;
mod ui;
mod workloads;
