//! The real dashboard, in a pseudo-terminal.

use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use crate::support::{PATIENCE, whylag};

pub struct Dashboard {
    child: Box<dyn Child + Send + Sync>,
    screen: Arc<Mutex<vt100::Parser>>,
    _terminal: Box<dyn MasterPty + Send>,
    /// From starting the program until a group was on screen.
    pub first_data: Duration,
}

impl Dashboard {
    pub fn open(bootstrap: &str) -> Self {
        let size = PtySize::default();
        let pair = portable_pty::native_pty_system().openpty(size).unwrap();
        let whylag = whylag();
        let mut command = CommandBuilder::new(whylag.get_program());
        command.args(["-b", bootstrap]);
        command.env("TERM", "xterm-256color");
        command.cwd(env!("CARGO_TARGET_TMPDIR"));
        for (key, value) in whylag.get_envs() {
            command.env(key, value.unwrap_or_default());
        }
        let screen = Arc::new(Mutex::new(vt100::Parser::default()));
        let (mut output, drawn) = (pair.master.try_clone_reader().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 8192];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                drawn.lock().unwrap().process(&bytes[..count]);
            }
        });
        let start = Instant::now();
        let mut dashboard = Self {
            child: pair.slave.spawn_command(command).unwrap(),
            screen,
            _terminal: pair.master,
            first_data: Duration::ZERO,
        };
        while !dashboard.text().contains("app-0") {
            assert!(start.elapsed() < PATIENCE, "{}", dashboard.text());
            std::thread::sleep(Duration::from_millis(2));
        }
        dashboard.first_data = start.elapsed();
        dashboard
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
