//! Finds out whether memory is there before it is taken.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::LazyLock;

use crate::{Error, Result};

/// Smaller requests are not worth checking.
const SMALL: usize = 1 << 20;

/// A container lets a process reserve any amount, and kills it when it uses more than this.
static CONTAINER_LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    container_limit(Path::new("/sys/fs/cgroup"), &groups)
});

/// The lowest limit on a process's control groups and their parents, in either version.
fn container_limit(root: &Path, groups: &str) -> Option<usize> {
    let of_group = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (folder, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group| std::fs::read_to_string(folder.join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| limit(group)?.trim().parse().ok()).min()
    };
    groups.lines().filter_map(of_group).min()
}

/// Whether `bytes` more can be had. It touches none of them.
#[expect(unsafe_code, reason = "a global allocator may end the process instead of saying no")]
fn has_memory(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else { return false };
    // SAFETY: the size is not zero, and a block goes back with the layout that it came with.
    let can_reserve = || unsafe {
        let block = std::hint::black_box(System.alloc(layout));
        (!block.is_null()).then(|| System.dealloc(block, layout)).is_some()
    };
    CONTAINER_LIMIT.is_none_or(|limit| bytes <= limit) && can_reserve()
}

/// Fails unless `bytes` more can be had for the work that `what` names.
pub(crate) fn ensure(bytes: usize, what: impl FnOnce() -> String) -> Result<()> {
    if bytes < SMALL || has_memory(bytes) {
        return Ok(());
    }
    Err(Error::OutOfMemory { what: what(), bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_group_and_its_parents_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pod/job/memory.max", "max\n"),
            ("pod/memory.max", "3000\n"),
            ("memory.max", "5000\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        let limit = |groups| container_limit(root.path(), groups);
        assert_eq!(limit("0::/pod/job\n"), Some(3000));
        assert_eq!(limit("0::/\n"), Some(5000));
        assert_eq!(limit("5:cpu:/job\n4:memory:/unmounted/job\n"), Some(700));
        assert_eq!(limit("5:cpu:/job\n"), None);
    }
}
