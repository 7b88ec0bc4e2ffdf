//! Threads, panics, a child, and a stack overflow, which Rust's own handler reports.
use std::os::unix::process::ExitStatusExt;
use std::{collections::BTreeMap, env, panic, process::Command, thread};

fn descend(depth: u64) -> u64 {
    let padding = [depth; 32];
    if depth == u64::MAX {
        return 0;
    }
    descend(depth + 1) ^ unsafe { std::ptr::read_volatile(&padding[3]) }
}

fn tally(seed: u64) -> usize {
    let mut words = BTreeMap::new();
    for i in 0..100_000u64 {
        words.insert((i * seed % 5003).to_string(), i);
    }
    assert!(seed != 3);
    words.len()
}

fn main() {
    if env::args().len() > 1 {
        println!("{}", descend(0));
    }
    panic::set_hook(Box::new(|_| {}));
    let threads: Vec<_> = (1..9).map(|n| thread::spawn(move || tally(n))).collect();
    for thread in threads {
        println!("{:?}", thread.join().ok());
    }
    let own = env::current_exe().unwrap();
    let child = Command::new(own).arg("overflow").output().unwrap();
    let told = String::from_utf8_lossy(&child.stderr).contains("overflowed its stack");
    println!("{:?} {}", child.status.signal(), told);
}
