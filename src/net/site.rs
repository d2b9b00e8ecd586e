//! Tells which site an address belongs to, and whether that site is public. It never looks a name up in DNS.

use std::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

/// A registered domain with all its subdomains, or one server on a private network.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub name: String,
    /// This is decided by the name alone. A doubtful site counts as public, and so is treated with more care.
    pub public: bool,
}

impl Site {
    /// Returns `None` for an address with no host, such as `about:blank`.
    pub fn of(address: &str) -> Option<Self> {
        let url = Url::parse(address).ok()?;
        let server = format!("{}:{}", url.host()?, url.port_or_known_default()?);
        Some(match url.host()? {
            Host::Ipv4(ip) => Self { name: server, public: !is_private(ip.into()) },
            Host::Ipv6(ip) => Self { name: server, public: !is_private(ip.into()) },
            Host::Domain(name) => {
                let name = name.trim_end_matches('.');
                match psl::domain_str(name).filter(|_| !is_localhost(name)) {
                    Some(domain) => Self { name: domain.to_owned(), public: !is_reserved(name) },
                    None => Self { name: server, public: false },
                }
            }
        })
    }
}

pub fn is_public(address: &str) -> bool {
    Site::of(address).is_some_and(|site| site.public)
}

pub fn is_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

/// Returns whether the name is reserved, so that no DNS server should be asked about it.
pub fn is_reserved(name: &str) -> bool {
    matches!(name.rsplit('.').next(), Some("test" | "invalid"))
}

/// Returns whether the address leads to this machine or its own network, even if it is IPv4 wrapped in IPv6.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(ip) => {
            // These are "this network", multicast and above, carrier-grade NAT, and IETF protocol assignments.
            let is_special = matches!(ip.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _]);
            ip.is_loopback() || ip.is_private() || ip.is_link_local() || is_special
        }
        IpAddr::V6(ip) => match ip.segments() {
            // These forms wrap an IPv4 address: compatible or mapped, NAT64, and 6to4.
            [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()),
            // Only 2000::/3 is routed on the internet.
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subdomains_share_a_site_and_public_suffixes_do_not() {
        let name = |url| Site::of(url).unwrap().name;
        assert_eq!(name("https://m.shopping.naver.com/a"), name("http://naver.com./"));
        assert_ne!(name("https://www.nts.go.kr"), name("https://www.mois.go.kr"));
        assert_ne!(name("http://127.0.0.1:1"), name("http://127.0.0.1:2"));
    }

    #[test]
    fn local_and_practice_sites_are_not_public() {
        assert!(is_public("https://www.gov.kr/"));
        for local in
            ["http://localhost:80", "http://a.localhost", "http://0x7f.1", "http://jangbogi.test", "about:blank"]
        {
            assert!(!is_public(local), "{local}");
        }
    }

    #[test]
    fn private_addresses_are_known_in_every_spelling() {
        let private = "127.8.8.8 0.0.0.0 10.1.1.1 172.31.0.1 192.168.0.1 169.254.169.254 100.100.100.200 \
            255.255.255.255 ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:1::";
        assert!(private.split_whitespace().all(|ip| is_private(ip.parse().unwrap())));
        let public = "172.32.0.1 100.128.0.1 223.130.200.104 2001:db8::1 ::ffff:8.8.8.8 64:ff9b::808:808";
        assert!(public.split_whitespace().all(|ip| !is_private(ip.parse().unwrap())));
    }
}
