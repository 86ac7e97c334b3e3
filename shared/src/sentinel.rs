//! The URL that names a Redis master by its Sentinels:
//! `redis+sentinel://user:password@host:26379,host:26379/name/db`.

/// Such a URL, taken apart into the plain ones that a Redis client understands.
pub struct SentinelUrl {
    /// The URL of each Sentinel. `?sentinel_auth=user:password` gives their credentials.
    pub sentinels: Vec<String>,
    /// The name by which the Sentinels know the master.
    pub master: String,
    /// A plain URL with the master's scheme, credentials and database. Its host is not used.
    pub node: String,
}

impl SentinelUrl {
    /// `None` for any other URL.
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("+sentinel://")?;
        let (rest, sentinel_login) = match rest.split_once("?sentinel_auth=") {
            Some((rest, credentials)) => (rest, format!("{credentials}@")),
            None => (rest, String::new()),
        };
        // A password may itself hold `@`, so the hosts begin after the last one.
        let hosts_start = rest.rfind('@').map_or(0, |at| at + 1);
        let (master_login, rest) = rest.split_at(hosts_start);

        let mut parts = rest.split('/');
        let hosts = parts.next()?;
        let master = parts.next().filter(|name| !name.is_empty())?;
        let database = parts.next().unwrap_or("0");

        let sentinel_url = |host| format!("{scheme}://{sentinel_login}{host}");
        Some(Self {
            sentinels: hosts.split(',').map(sentinel_url).collect(),
            master: master.into(),
            node: format!("{scheme}://{master_login}master/{database}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_masters_password_is_not_sent_to_the_sentinels() {
        let url =
            SentinelUrl::parse("rediss+sentinel://shop:one@a:1,b:2/main/3?sentinel_auth=:two")
                .unwrap();
        assert_eq!(url.sentinels, ["rediss://:two@a:1", "rediss://:two@b:2"]);
        assert_eq!(url.master, "main");
        assert_eq!(url.node, "rediss://shop:one@master/3");
        assert!(SentinelUrl::parse("redis://a:1").is_none());
    }
}
