//! The URL that names a Redis master by its Sentinels: `redis+sentinel://user:password@host:26379,host:26379/name/db`.

pub struct SentinelUrl {
    /// The URL of each Sentinel. `?sentinel_auth=user:password` gives their credentials.
    pub sentinels: Vec<String>,
    pub master: String,
    /// A plain URL with the master's scheme, credentials and database. Its host is not used.
    pub node: String,
}

impl SentinelUrl {
    /// `None` for any other URL.
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("+sentinel://")?;
        let (rest, auth) = rest
            .split_once("?sentinel_auth=")
            .map_or((rest, String::new()), |(rest, auth)| {
                (rest, format!("{auth}@"))
            });
        let (credentials, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let mut parts = rest.split('/');
        let sentinels = parts
            .next()?
            .split(',')
            .map(|host| format!("{scheme}://{auth}{host}"))
            .collect();
        let master = parts.next().filter(|name| !name.is_empty())?.into();
        Some(Self {
            sentinels,
            master,
            node: format!(
                "{scheme}://{credentials}master/{}",
                parts.next().unwrap_or("0")
            ),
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
        assert_eq!(
            (&*url.master, &*url.node),
            ("main", "rediss://shop:one@master/3")
        );
        assert!(SentinelUrl::parse("redis://a:1").is_none());
    }
}
