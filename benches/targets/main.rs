//! Measures reckon against its targets, and prints the table: `cargo bench [-- GROUP… x1 x10]`.

mod admission;
mod api;
mod gateways;
mod journal;
mod manifests;
mod mirror;
mod operators;
mod plan;
#[path = "../../journal/tests/journal/ports.rs"]
mod ports;
mod postgres;
mod program;
mod relations;
mod shards;
mod timeline;
mod upstream;
mod workloads;

/// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One measured figure.
pub struct Row {
    pub work: String,
    pub measured: f64,
    pub unit: &'static str,
    /// The most that it may be; for a unit that ends in `/s` or is `times`, the least.
    pub target: Option<f64>,
}

/// A group of rows, measured at `scale` times their stated size.
type Group = (&'static str, fn(scale: usize) -> Vec<Row>);

const GROUPS: &[Group] = &[
    ("workloads", workloads::rows),
    ("shards", shards::rows),
    ("admission", admission::rows),
    ("gateways", gateways::rows),
    ("plan", plan::rows),
    ("relations", relations::rows),
    ("timeline", timeline::rows),
    ("operators", operators::rows),
    ("journal", journal::rows),
    ("mirror", mirror::rows),
    ("api", api::rows),
    ("postgres", postgres::rows),
];

impl Row {
    fn verdict(&self) -> &'static str {
        let at_least = self.unit.ends_with("/s") || self.unit == "times";
        match self.target {
            None => "",
            Some(target) if if at_least { self.measured >= target } else { self.measured <= target } => {
                "holds"
            }
            Some(_) => "MISSED",
        }
    }
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (scales, names): (Vec<_>, Vec<_>) = arguments.partition(|argument| argument.starts_with('x'));
    let scales: Vec<usize> = scales.iter().map(|it| it[1..].parse().expect("a scale such as x10")).collect();
    let scales = if scales.is_empty() { vec![1, 10] } else { scales };
    println!("| Work | Measured | Target | |\n|---|---|---|---|");
    for (_, rows) in GROUPS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name)) {
        for row in scales.iter().copied().flat_map(rows) {
            let target = row.target.map(|target| format!("{target} {}", row.unit)).unwrap_or_default();
            println!("| {} | {:.4} {} | {target} | {} |", row.work, row.measured, row.unit, row.verdict());
        }
    }
}
