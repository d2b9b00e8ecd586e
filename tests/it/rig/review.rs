//! A running `gilnun review`, and requests to it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::server::RUNTIME;
use super::{ChildGuard, Rig};

pub struct Review {
    pub url: String,
    /// There is one link for each person who is named, or else one link for all.
    pub links: Vec<String>,
    /// The first link's token.
    pub token: String,
    _process: ChildGuard,
}

pub struct HttpReply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Review {
    pub fn start(rig: &Rig, arguments: &str) -> Self {
        let port = if arguments.contains("--port") { "" } else { "--port 0" };
        let mut process = ChildGuard::new(rig.gilnun(&format!("review {arguments} {port}")).stdout(Stdio::piped()));
        let people = arguments.matches("--annotator").count() + arguments.matches("--lead").count();
        let lines = BufReader::new(process.0.stdout.take().unwrap()).lines().take(people.max(1));
        let links = Vec::from_iter(lines.map(|line| line.unwrap().split(' ').next().unwrap().to_owned()));
        let (url, token) = links[0].split_once("/#token=").unwrap();
        Self { url: url.to_owned(), token: token.to_owned(), links, _process: process }
    }

    /// Returns the first link, changed to lead to this path.
    pub fn link_to(&self, path: &str) -> String {
        format!("{}{path}#token={}", self.url, self.token)
    }

    fn port(&self) -> &str {
        self.url.rsplit(':').next().unwrap()
    }

    /// `credential` is a token, or a role and a name such as `lead.C`. A role is sent with the first link's token.
    pub fn request(&self, credential: &str, path: &str, body: Option<&Value>) -> RequestBuilder {
        let client = Client::builder().no_proxy().build().unwrap();
        let url = format!("{}{path}", self.url);
        let has_role = credential.starts_with("lead.") || credential.starts_with("annotator.");
        let credential = if has_role { format!("{}.{credential}", self.token) } else { credential.to_owned() };
        body.map_or(client.get(&url), |body| client.post(&url).json(body))
            .header("cookie", format!("gilnun-{}={credential}", self.port()))
    }

    pub fn send(request: RequestBuilder) -> HttpReply {
        RUNTIME.block_on(async {
            let reply = request.send().await.unwrap();
            HttpReply {
                status: reply.status().as_u16(),
                headers: reply.headers().clone(),
                text: reply.text().await.unwrap(),
            }
        })
    }

    pub fn status(&self, credential: &str, path: &str, body: Option<&Value>) -> u16 {
        Self::send(self.request(credential, path, body)).status
    }

    /// Requires status 200, and parses the reply.
    #[track_caller]
    pub fn call_api(&self, credential: &str, path: &str, body: Option<&Value>) -> Value {
        let reply = Self::send(self.request(credential, &format!("/api/{path}"), body));
        assert_eq!(reply.status, 200, "{}", reply.text);
        serde_json::from_str(&reply.text).unwrap()
    }

    /// Returns the ids of the episodes that the filter finds.
    pub fn ids(&self, credential: &str, filter: &str) -> Vec<String> {
        let list = self.call_api(credential, &format!("episodes?{filter}"), None);
        list["rows"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap().to_owned()).collect()
    }

    pub fn label(annotator: &str, outcome: &str) -> Value {
        json!({"id": uuid::Uuid::new_v4(), "annotator": annotator, "attempt": 1, "outcome": outcome})
    }

    #[track_caller]
    pub fn save(&self, annotator: &str, id: &str, outcome: &str) {
        self.call_api(
            &format!("annotator.{annotator}"),
            &format!("episodes/{id}/labels"),
            Some(&Self::label(annotator, outcome)),
        );
    }
}
