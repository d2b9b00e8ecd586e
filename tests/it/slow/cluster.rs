//! A real Temporal server and a real S3 server, on loopback.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::link::Link;
use crate::rig::{ChildGuard, ReservedPort, Rig, wait_until};

pub const S3_SECRET: &str = "s3-secret-77c1e0d2";

pub struct Cluster {
    address: String,
    /// gilnun reaches Temporal and S3 through these.
    pub temporal_link: Link,
    pub s3_link: Option<Link>,
    variables: Vec<(&'static str, String)>,
    servers: Vec<ChildGuard>,
    ports: Vec<ReservedPort>,
}

impl Cluster {
    /// Starts a Temporal server that asks a workflow to begin a new history after only a few episodes.
    pub fn start() -> Self {
        let reserved = ReservedPort::reserve();
        let port = reserved.port;
        let mut server = Command::new("temporal");
        server.args(format!("server start-dev --headless --ip 127.0.0.1 --port {port}").split(' '));
        for value in ["frontend.enableServerVersionCheck=false", "limit.historyCount.suggestContinueAsNew=40"] {
            server.args(["--dynamic-config-value", value]);
        }
        server.env("TEMPORAL_VERSION_CHECK_DISABLED", "1").stdout(Stdio::null());
        let cluster = Self {
            address: format!("127.0.0.1:{port}"),
            temporal_link: Link::to(port),
            s3_link: None,
            variables: Vec::new(),
            servers: vec![ChildGuard::new(&mut server)],
            ports: vec![reserved],
        };
        wait_until("Temporal serves", || cluster.temporal_cli("workflow list").is_array());
        cluster
    }

    /// Adds the bucket `traces`, which takes only signed requests.
    pub fn with_s3(mut self, rig: &Rig) -> Self {
        let parts = ["s3.port", "master.port", "volume.port", "filer.port"];
        let flags = parts.into_iter().flat_map(|part| [part.to_owned(), format!("{part}.grpc")]);
        let reserved: [_; 8] = std::array::from_fn(|_| ReservedPort::reserve());
        let ports = reserved.each_ref().map(|reserved| reserved.port);
        self.ports.extend(reserved);
        let keys = json!([{"accessKey": "gilnun", "secretKey": S3_SECRET}]);
        rig.write(
            "s3/keys.json",
            json!({"identities": [{"name": "a", "credentials": keys, "actions": ["Admin"]}]}).to_string(),
        );
        let mut server = Command::new("weed");
        server.args("server -s3 -ip=127.0.0.1 -dir=. -s3.config=keys.json -s3.port.iceberg=0".split(' '));
        server.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=50"]);
        server.args(flags.zip(ports).map(|(flag, port)| format!("-{flag}={port}")));
        self.servers.push(ChildGuard::new(server.current_dir(rig.folder.path().join("s3")).stdout(Stdio::null())));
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
        let link = self.s3_link.insert(Link::to(ports[0]));
        self.variables = vec![
            ("AWS_ENDPOINT", format!("http://{}", link.address)),
            ("AWS_ACCESS_KEY_ID", "gilnun".into()),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET.into()),
        ];
        self
    }

    /// Builds the command that submits the rig's tasks. The command has no key for the model.
    pub fn submitter(&self, rig: &Rig, flags: &str) -> Command {
        let mut command = rig.run_command(&format!("--temporal {} {flags}", self.temporal_link.address));
        command.envs(self.variables.clone()).env_remove("COMPAT_API_KEY").env_remove("OPENAI_API_KEY");
        command
    }

    /// Builds the command of a worker, which runs in a folder of its own.
    pub fn worker(&self, rig: &Rig) -> Command {
        rig.write("elsewhere/.keep", "");
        let mut command = rig.gilnun(&format!("worker --temporal {}", self.temporal_link.address));
        command.args(["--allow-endpoint", &rig.model.server.url()]);
        command.envs(self.variables.clone()).current_dir(rig.folder.path().join("elsewhere"));
        command
    }

    pub fn temporal_cli(&self, command: &str) -> Value {
        let asked =
            Command::new("temporal").args(command.split(' ')).args(["--address", &self.address, "-o", "json"]).output();
        serde_json::from_slice(&asked.unwrap().stdout).unwrap_or_default()
    }
}
