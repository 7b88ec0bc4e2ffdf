mod physics {
    pub struct World {
        pub state: u64,
    }

    impl World {
        #[inline(never)]
        pub fn step(&mut self, turns: u64) {
            for turn in 0..turns {
                self.state = self.state.rotate_left(7).wrapping_mul(31) ^ turn;
            }
        }
    }
}

fn main() {
    let turns = 200_000_000 * std::env::args().count() as u64;
    let worker = std::thread::spawn(move || {
        let mut world = physics::World { state: turns };
        world.step(turns);
        world.state
    });
    println!("{}", worker.join().unwrap());
}
