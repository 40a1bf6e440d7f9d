//! Writes to a daemon whose journal is in PostgreSQL, on the same cores.
//!
//! Needs PostgreSQL, `../shared/api`, and kubectl and wrk on PATH.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../journal/tests/journal/postgres_server.rs"]
mod server;

use self::server::Server;
use crate::Row;
use crate::api::{load, number};
use crate::program::{Daemon, scratch};

const OBJECTS: usize = 10_000;

/// It has one size.
pub fn rows(scale: usize) -> Vec<Row> {
    if scale != 1 {
        return Vec::new();
    }
    let mut rows = Vec::new();
    for has_standby in [false, true] {
        let primary = Server::start_with("shared_buffers = 128MB", &[]);
        let _standby = has_standby.then(|| primary.synchronous_standby());
        let data = scratch();
        let daemon = Daemon::start(data.path(), &["--journal", &primary.url()]);
        let figures = load(&daemon.kubeconfig, OBJECTS, &[]);
        let setup = if has_standby { "with a synchronous standby" } else { "alone" };
        rows.extend([1, 64].map(|connections| Row {
            work: format!("Durable 1 KiB creates on PostgreSQL {setup}, {connections} at a time"),
            measured: number(&figures[format!("create_{connections}")]["per_s"]),
            unit: "creates/s",
            target: None,
        }));
    }
    rows
}
