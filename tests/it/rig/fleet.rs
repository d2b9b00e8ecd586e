//! A real Temporal server and a real S3 server, on loopback.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Rig, Started, wait_until};

pub const S3_SECRET: &str = "s3-secret-77c1e0d2";

pub struct Fleet {
    pub address: String,
    variables: Vec<(&'static str, String)>,
    servers: Vec<Started>,
}

impl Fleet {
    /// Its histories are long enough after a few episodes.
    pub fn start() -> Self {
        let [port] = free_ports();
        let mut server = Command::new("temporal");
        server.args(format!("server start-dev --headless --ip 127.0.0.1 --port {port}").split(' '));
        for value in ["frontend.enableServerVersionCheck=false", "limit.historyCount.suggestContinueAsNew=40"] {
            server.args(["--dynamic-config-value", value]);
        }
        server.env("TEMPORAL_VERSION_CHECK_DISABLED", "1").stdout(Stdio::null());
        let fleet = Self {
            address: format!("127.0.0.1:{port}"),
            variables: Vec::new(),
            servers: vec![Started::new(&mut server)],
        };
        wait_until("Temporal serves", || fleet.ask("workflow list").is_array());
        fleet
    }

    /// Adds the bucket `traces`, which takes only signed requests.
    pub fn with_s3(mut self, rig: &Rig) -> Self {
        let parts = ["s3.port", "master.port", "volume.port", "filer.port"];
        let flags = parts.into_iter().flat_map(|part| [part.to_owned(), format!("{part}.grpc")]);
        let ports = free_ports::<8>();
        let keys = json!([{"accessKey": "gilnun", "secretKey": S3_SECRET}]);
        rig.write(
            "s3/keys.json",
            json!({"identities": [{"name": "a", "credentials": keys, "actions": ["Admin"]}]}).to_string(),
        );
        let mut server = Command::new("weed");
        server.args("server -s3 -ip=127.0.0.1 -dir=. -s3.config=keys.json -s3.port.iceberg=0".split(' '));
        server.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=50"]);
        server.args(flags.zip(ports).map(|(flag, port)| format!("-{flag}={port}")));
        self.servers.push(Started::new(server.current_dir(rig.folder.path().join("s3")).stdout(Stdio::null())));
        let endpoint = format!("http://127.0.0.1:{}", ports[0]);
        let put = |path: &str, body: &str| {
            let signed = format!(
                "-sf -m 20 -X PUT --noproxy * --aws-sigv4 aws:amz:us-east-1:s3 -u gilnun:{S3_SECRET} {endpoint}/{path}"
            );
            Command::new("curl")
                .args(signed.split(' '))
                .args(["--data-binary", body, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
                .output()
                .unwrap()
                .status
                .success()
        };
        wait_until("the bucket is made", || put("traces", ""));
        wait_until("the bucket takes objects", || put("traces/ready", "yes"));
        self.variables = vec![
            ("AWS_ENDPOINT", endpoint),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_ACCESS_KEY_ID", "gilnun".into()),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET.into()),
        ];
        self
    }

    /// It has no model's key.
    pub fn submitter(&self, rig: &Rig, flags: &str) -> Command {
        let mut command = rig.command(&format!("--temporal {} {flags}", self.address));
        command.envs(self.variables.clone()).env_remove("COMPAT_API_KEY").env_remove("OPENAI_API_KEY");
        command
    }

    /// It works in a folder of its own.
    pub fn worker(&self, rig: &Rig) -> Command {
        rig.write("elsewhere/.keep", "");
        let mut command = rig.gilnun(&format!("worker --temporal {}", self.address));
        command.args(["--allow-endpoint", &rig.model.server.url()]);
        command.envs(self.variables.clone()).current_dir(rig.folder.path().join("elsewhere"));
        command
    }

    pub fn ask(&self, command: &str) -> Value {
        let asked =
            Command::new("temporal").args(command.split(' ')).args(["--address", &self.address, "-o", "json"]).output();
        serde_json::from_slice(&asked.unwrap().stdout).unwrap_or_default()
    }
}

fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|listener| listener.local_addr().unwrap().port())
}
