//! Waits of each kind. Each function prints its name and how long it took.
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{mpsc, Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const WAIT: Duration = Duration::from_millis(300);

fn timed(name: &str, function: impl FnOnce()) {
    let start = Instant::now();
    function();
    println!("{} {}", name, start.elapsed().as_secs_f64());
}

#[inline(never)]
fn in_sleep() {
    thread::sleep(WAIT);
    std::io::stdout().flush().unwrap();
}

#[inline(never)]
fn in_lock(lock: &Mutex<u32>) {
    *lock.lock().unwrap() += 1;
}

#[inline(never)]
fn in_condition(receiver: &mpsc::Receiver<u32>) {
    receiver.recv().unwrap();
}

#[inline(never)]
fn in_network(stream: &mut TcpStream) {
    stream.read_exact(&mut [0]).unwrap();
}

#[inline(never)]
fn in_pipe(output: &mut impl Read) {
    output.read_to_end(&mut Vec::new()).unwrap();
}

#[inline(never)]
fn in_child() {
    Command::new("sleep").arg("0.3").status().unwrap();
}

fn main() {
    let begin = Instant::now();
    timed("in_sleep", in_sleep);

    let lock = Arc::new(Mutex::new(0));
    let held = Arc::clone(&lock);
    let (sender, receiver) = mpsc::channel();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    thread::spawn(move || {
        let guard = held.lock().unwrap();
        sender.send(0).unwrap();
        thread::sleep(WAIT);
        drop(guard);
        thread::sleep(WAIT);
        sender.send(1).unwrap();
        thread::sleep(WAIT);
        listener.accept().unwrap().0.write_all(&[0]).unwrap();
    });
    receiver.recv().unwrap();
    timed("in_lock", || in_lock(&lock));
    timed("in_condition", || in_condition(&receiver));
    timed("in_network", || in_network(&mut stream));

    let mut command = Command::new("sleep");
    let mut child = command.arg("0.3").stdout(Stdio::piped()).spawn().unwrap();
    timed("in_pipe", || in_pipe(child.stdout.as_mut().unwrap()));
    child.wait().unwrap();
    timed("in_child", in_child);
    println!("life {}", begin.elapsed().as_secs_f64());
}
