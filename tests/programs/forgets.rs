// Leaks through Rust's own library, whose frames are not the site.
#[inline(never)]
fn forgets(size: usize) -> *const u8 {
    let mut bytes = Vec::new();
    bytes.resize(size, 1u8);
    Box::leak(bytes.into_boxed_slice()).as_ptr()
}

fn main() {
    println!("{}", forgets(7000 + std::env::args().count()).is_null());
}
