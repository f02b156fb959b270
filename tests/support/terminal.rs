//! A program in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::{PATIENCE, wait_for};

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    shown: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    /// The line settings from before the program started.
    settings: String,
}

impl Terminal {
    /// At 80x24, with colour and UTF-8 unless the command says otherwise.
    pub fn run(command: &Command) -> Self {
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap_or(env!("CARGO_TARGET_TMPDIR").as_ref()));
        builder.env("TERM", "xterm-256color");
        builder.env("LC_ALL", "C.UTF-8");
        builder.env_remove("NO_COLOR");
        builder.env_remove("WHYLAG_ASCII");
        for (key, value) in command.get_envs() {
            builder.env(key, value.unwrap_or_default());
        }
        let shown = Arc::new(Mutex::new((vt100::Parser::default(), Vec::new())));
        let (mut output, sink) = (pair.master.try_clone_reader().unwrap(), shown.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 8192];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                let (parser, all) = &mut *sink.lock().unwrap();
                parser.process(&bytes[..count]);
                all.extend(&bytes[..count]);
            }
        });
        Self {
            settings: format!("{:?}", pair.master.get_termios().unwrap()),
            child: pair.slave.spawn_command(builder).unwrap(),
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            shown,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn screen(&self) -> vt100::Screen {
        self.shown.lock().unwrap().0.screen().clone()
    }

    pub fn text(&self) -> String {
        self.shown.lock().unwrap().0.screen().contents()
    }

    /// All that the program has written, escape sequences included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap().1).into()
    }

    /// Looks often enough to time a start by it.
    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        let start = Instant::now();
        while !self.text().contains(words) {
            assert!(start.elapsed() < PATIENCE, "no `{words}` in\n{}", self.text());
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.shown
            .lock()
            .unwrap()
            .0
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        let size = PtySize { rows, cols, ..PtySize::default() };
        self.master.resize(size).unwrap();
    }

    /// By name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits for the program to end and to have left the terminal as it found it.
    #[track_caller]
    pub fn exit_code_once_restored(&mut self) -> u32 {
        let status = wait_for("the program to end", PATIENCE, || {
            self.child.try_wait().unwrap().ok_or("it runs")
        });
        wait_for("the screen to be given back", PATIENCE, || {
            let screen = self.screen();
            let taken =
                screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste();
            if taken { Err(screen.contents()) } else { Ok(()) }
        });
        assert_eq!(format!("{:?}", self.master.get_termios().unwrap()), self.settings);
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
