//! Signals, and what `/proc` tells about a process.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Linux reports CPU time in these on every architecture in use.
const TICK: Duration = Duration::from_millis(10);

pub async fn signal(pid: u32, name: &str) -> Result<()> {
    let kill = format!("kill -s {name} {pid}");
    let status = tokio::process::Command::new("sh").args(["-c", &kill]).status().await?;
    ensure!(status.success(), "`{kill}` failed");
    Ok(())
}

struct Stat {
    pid: u32,
    parent: u32,
    own_ticks: u32,
    ended_children_ticks: u32,
}

fn stat(pid: u32) -> Option<Stat> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = text.rsplit_once(") ")?.1.split(' ').collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u32>().ok();
    Some(Stat {
        pid,
        parent: field(4)?,
        own_ticks: field(14)? + field(15)?,
        ended_children_ticks: field(16)? + field(17)?,
    })
}

/// User and system time of this process alone.
pub fn own_cpu() -> Duration {
    TICK * stat(std::process::id()).map_or(0, |stat| stat.own_ticks)
}

/// User and system time of these processes and their children, such as PostgreSQL's backends.
pub fn family_cpu(pids: &[u32]) -> Result<Duration> {
    let ticks = fs::read_dir("/proc")?
        .filter_map(|entry| stat(entry.ok()?.file_name().to_str()?.parse().ok()?))
        .filter(|stat| pids.contains(&stat.pid) || pids.contains(&stat.parent))
        .map(|stat| stat.own_ticks + stat.ended_children_ticks);
    Ok(TICK * ticks.sum())
}

pub struct Memory {
    pub resident_mb: f64,
    pub peak_mb: f64,
}

pub fn memory(pid: u32) -> Result<Memory> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let megabytes = |name: &str| -> Result<f64> {
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        let text = line.with_context(|| format!("process {pid} has ended"))?;
        Ok(text.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    };
    Ok(Memory { resident_mb: megabytes("VmRSS:")?, peak_mb: megabytes("VmHWM:")? })
}

/// Whether the process holds a TCP connection to this port.
pub fn is_connected_to(pid: u32, port: u16) -> Result<bool> {
    let open: HashSet<_> = fs::read_dir(format!("/proc/{pid}/fd"))?
        .filter_map(|entry| Some(fs::read_link(entry.ok()?.path()).ok()?.to_str()?.to_owned()))
        .collect();
    let port = format!(":{port:04X}");
    Ok(fs::read_to_string(format!("/proc/{pid}/net/tcp"))?.lines().skip(1).any(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let (remote, inode) = (fields[2], fields[9]);
        remote.ends_with(&port) && open.contains(&format!("socket:[{inode}]"))
    }))
}
