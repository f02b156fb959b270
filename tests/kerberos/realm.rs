//! MIT's KDC, with its own database, on a loopback port.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::support::guarded::scratch;
use crate::support::{finish, wait_until};

pub struct Realm {
    pub folder: PathBuf,
    /// Stops the KDC when its input closes, however this process ends.
    holder: Option<Child>,
}

impl Realm {
    pub fn start() -> Self {
        let mut realm = Self { folder: scratch("kerberos"), holder: None };
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let folder = realm.folder.display();
        let config = format!(
            "[libdefaults]\ndefault_realm = WHYLAG.TEST\ndns_lookup_kdc = false\n\
             dns_lookup_realm = false\ndns_canonicalize_hostname = false\nrdns = false\n\
             qualify_shortname = \"\"\nudp_preference_limit = 1\n\
             default_client_keytab_name = {folder}/none.keytab\n\
             [realms]\nWHYLAG.TEST = {{\nkdc = {address}\nkdc_listen = {address}\n\
             kdc_tcp_listen = {address}\ndatabase_name = {folder}/database\n\
             key_stash_file = {folder}/stash\n}}\n\
             [logging]\nkdc = FILE:{folder}/kdc.log\n"
        );
        std::fs::write(realm.folder.join("krb5.conf"), config).unwrap();
        realm.run(
            "kdb5_util create -s -P made-up
             for name in kafka/localhost first second; do kadmin.local addprinc -randkey $name; done
             kadmin.local addprinc -randkey -maxlife 20s brief
             kadmin.local ktadd -k broker.keytab kafka/localhost
             kadmin.local ktadd -k users.keytab first second brief",
            "admin",
        );
        let mut holder = realm.shell("krb5kdc -n & read -r || kill $!", "admin");
        realm.holder = Some(
            holder
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        wait_until("the KDC to start", || realm.log().contains("commencing operation"));
        realm
    }

    pub fn environment(&self, cache: &str) -> [(&str, PathBuf); 3] {
        let names = [
            ("KRB5_CONFIG", "krb5.conf"),
            ("KRB5_KDC_PROFILE", "krb5.conf"),
            ("KRB5CCNAME", cache),
        ];
        names.map(|(variable, file)| (variable, self.folder.join(file)))
    }

    pub fn run(&self, script: &str, cache: &str) {
        finish(&mut self.shell(script, cache)).success();
    }

    /// How many first tickets `user` has been given.
    pub fn logins(&self, user: &str) -> usize {
        let issued = format!("{user}@WHYLAG.TEST for krbtgt");
        self.log().lines().filter(|line| line.contains("ISSUE") && line.contains(&issued)).count()
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("kdc.log")).unwrap_or_default()
    }

    fn shell(&self, script: &str, cache: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-ec", &format!("PATH=$PATH:/usr/sbin\n{script}")]);
        command.current_dir(&self.folder).envs(self.environment(cache));
        command
    }
}
