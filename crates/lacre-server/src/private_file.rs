//! Files that only their owner can read.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

/// A directory that already holds something keeps its mode: it may not be Lacre's alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    if fs::read_dir(path)?.next().is_none() {
        // A mounted volume may belong to another user. The files in it are private regardless.
        _ = fs::set_permissions(path, Permissions::from_mode(0o700));
    }
    Ok(())
}

/// Writes one line, whole or not at all, and returns once it is on disk.
pub fn write_private_file(path: &Path, line: &str) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let directory = directory.unwrap_or(Path::new("."));
    create_private_dir(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    writeln!(file, "{line}")?;
    file.persist(path)?.sync_all()?;
    File::open(directory)?.sync_all()
}
