//! A running `gilnun review`, and requests to it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::server::RUNTIME;
use super::{Rig, Started};

pub struct Review {
    pub url: String,
    /// One for each person who is named, or else one for all.
    pub links: Vec<String>,
    /// That of the first link.
    pub token: String,
    _process: Started,
}

pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Rig {
    /// A run with no steps. Each character is an episode's ruling: 1 a pass, 0 a failure, 2 lost.
    pub fn ruled(rulings: &str) -> Self {
        let row =
            |(n, ruling)| json!({"task_id": format!("t{n}"), "confirmed_task": "과제", "run_human_label": ruling});
        let rig = Self::empty();
        rig.write("rulings.json", Value::from_iter(rulings.chars().enumerate().map(row)).to_string());
        rig.does("import rulings.json --out runs").exits(0);
        std::fs::rename(rig.folder.path().join("runs/run"), rig.out()).unwrap();
        rig
    }
}

impl Review {
    pub fn start(rig: &Rig, arguments: &str) -> Self {
        let port = if arguments.contains("--port") { "" } else { "--port 0" };
        let mut process = Started::new(rig.gilnun(&format!("review {arguments} {port}")).stdout(Stdio::piped()));
        let people = arguments.matches("--annotator").count() + arguments.matches("--lead").count();
        let lines = BufReader::new(process.0.stdout.take().unwrap()).lines().take(people.max(1));
        let links = Vec::from_iter(lines.map(|line| line.unwrap().split(' ').next().unwrap().to_owned()));
        let (url, token) = links[0].split_once("/#token=").unwrap();
        Self { url: url.to_owned(), token: token.to_owned(), links, _process: process }
    }

    /// The first link, leading to this path.
    pub fn link_to(&self, path: &str) -> String {
        format!("{}{path}#token={}", self.url, self.token)
    }

    pub fn port(&self) -> &str {
        self.url.rsplit(':').next().unwrap()
    }

    /// `pass` is a token, or a role and a name such as `lead.C`, which gets the first link's token.
    pub fn request(&self, pass: &str, path: &str, body: Option<&Value>) -> RequestBuilder {
        let (client, url) = (Client::builder().no_proxy().build().unwrap(), format!("{}{path}", self.url));
        let has_role = pass.starts_with("lead.") || pass.starts_with("annotator.");
        let pass = if has_role { format!("{}.{pass}", self.token) } else { pass.to_owned() };
        body.map_or(client.get(&url), |body| client.post(&url).json(body))
            .header("cookie", format!("gilnun-{}={pass}", self.port()))
    }

    pub fn send(request: RequestBuilder) -> Reply {
        RUNTIME.block_on(async {
            let reply = request.send().await.unwrap();
            Reply {
                status: reply.status().as_u16(),
                headers: reply.headers().clone(),
                text: reply.text().await.unwrap(),
            }
        })
    }

    pub fn status(&self, pass: &str, path: &str, body: Option<&Value>) -> u16 {
        Self::send(self.request(pass, path, body)).status
    }

    #[track_caller]
    pub fn ask(&self, pass: &str, path: &str, body: Option<&Value>) -> Value {
        let reply = Self::send(self.request(pass, &format!("/api/{path}"), body));
        assert_eq!(reply.status, 200, "{}", reply.text);
        serde_json::from_str(&reply.text).unwrap()
    }

    /// Of the episodes that the filter finds.
    pub fn ids(&self, pass: &str, filter: &str) -> Vec<String> {
        let list = self.ask(pass, &format!("episodes?{filter}"), None);
        list["rows"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap().to_owned()).collect()
    }

    pub fn label(annotator: &str, outcome: &str) -> Value {
        json!({"id": uuid::Uuid::new_v4(), "annotator": annotator, "attempt": 1, "outcome": outcome})
    }

    #[track_caller]
    pub fn save(&self, annotator: &str, id: &str, outcome: &str) {
        self.ask(
            &format!("annotator.{annotator}"),
            &format!("episodes/{id}/labels"),
            Some(&Self::label(annotator, outcome)),
        );
    }
}
