//! Runs the groups that are named, or all, and prints their rows as a Markdown table.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use compare::groups::{GROUPS, Run};
use compare::report;

fn main() -> Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it == "--quick");
    let known = GROUPS.map(|(name, _)| name);
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!(
            "{name:?} is neither --quick nor a group: {}",
            known.join(", ")
        );
    }
    let run = Run::new(!flags.is_empty())?;
    if !flags.is_empty() || cfg!(debug_assertions) {
        println!("A quick or debug run checks the answers. Its figures mean nothing.\n");
    }
    println!("{}", report::HEADING);
    for (name, group) in GROUPS {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            let started = Instant::now();
            let rows = group(&run).with_context(|| format!("the group {name} failed"))?;
            rows.iter().for_each(|row| println!("{row}"));
            eprintln!("{name} took {:.0?}", started.elapsed());
        }
    }
    Ok(())
}
