//! Reads products from a source by their ids, in portions that fit in memory.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    Source,
    shape::{Selection, Shape},
    sighting::Sighting,
};
use crate::{
    feeds::{Cell, Database, Fetched},
    platform::{Code, Error, Result},
};

/// The most products that are asked for in one statement.
pub const PORTION: usize = 1024;

/// Of the rows of one statement.
const MOST_BYTES: usize = 8 << 20;
const MOST_BYTES_OF_ONE_PRODUCT: usize = 64 << 20;

/// How long the queries' columns are taken to be what they were.
const SHAPE_LIFE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Server {
    Primary,
    /// The primary, if the source has none.
    Replica,
}

pub struct Reader {
    source: Arc<Source>,
    server: Server,
    shape: Mutex<Option<(Instant, Arc<Shape>)>>,
    /// Shrinks when products are large.
    portion: AtomicUsize,
}

/// The products that one reading came to.
pub struct Portion {
    /// How many of the ids it covers, from the first.
    pub asked: usize,
    pub sightings: Vec<Sighting>,
    pub shape: Arc<Shape>,
}

impl Reader {
    pub fn new(source: &Arc<Source>, server: Server) -> Self {
        Self {
            source: source.clone(),
            server,
            shape: Mutex::default(),
            portion: AtomicUsize::new(PORTION),
        }
    }

    pub fn database(&self) -> &Database {
        match (self.server, &self.source.replica) {
            (Server::Replica, Some(replica)) => replica,
            _ => &self.source.primary,
        }
    }

    pub async fn shape(&self) -> Result<Arc<Shape>> {
        let known = self.shape.lock().clone();
        match known {
            Some((at, shape)) if at.elapsed() < SHAPE_LIFE => Ok(shape),
            _ => self.describe().await,
        }
    }

    async fn describe(&self) -> Result<Arc<Shape>> {
        *self.shape.lock() = None;
        let shape = Arc::new(Box::pin(Shape::of(&self.source, self.database())).await?);
        *self.shape.lock() = Some((Instant::now(), shape.clone()));
        Ok(shape)
    }

    /// The next ids in the source's own order.
    pub async fn ids_after(&self, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        let products = &self.shape().await?.products;
        let database = self.database();
        let ids = database.ids_after(&products.query, products.key(), after, limit);
        let mut ids = ids.await?;
        ids.dedup();
        Ok(ids)
    }

    /// Those of a portion of ids that the source does not have.
    pub async fn missing_among(&self, ids: &[String]) -> Result<Vec<String>> {
        let products = &self.shape().await?.products;
        let key = products.key();
        let only_key = std::slice::from_ref(key);
        let database = self.database();
        let fetching = database.rows_with(&products.query, only_key, key, ids, MOST_BYTES);
        let present: HashSet<String> = match fetching.await? {
            Fetched::Rows(rows) => rows
                .into_iter()
                .flatten()
                .filter_map(Cell::into_id)
                .collect(),
            Fetched::TooMany => HashSet::new(),
        };
        Ok(ids
            .iter()
            .filter(|id| !present.contains(*id))
            .cloned()
            .collect())
    }

    /// Reads the first of the ids, and as many after it as fit.
    pub async fn read_some(&self, ids: &[String]) -> Result<Portion> {
        let mut shape = self.shape().await?;
        let portion = self.portion.load(Ordering::Relaxed);
        let mut count = ids.len().min(portion);
        loop {
            let why = match self.fetch(&shape, &ids[..count]).await {
                Ok(Some(sightings)) => {
                    if count == portion {
                        let larger = (portion + portion / 16 + 1).min(PORTION);
                        self.portion.store(larger, Ordering::Relaxed);
                    }
                    return Ok(Portion {
                        asked: count,
                        sightings,
                        shape,
                    });
                }
                Ok(None) => {
                    self.portion.store(count.div_ceil(2), Ordering::Relaxed);
                    let most = MOST_BYTES_OF_ONE_PRODUCT >> 20;
                    format!("whose rows take more than {most} MB")
                }
                // If the queries are sound, the fault is in some row, such as one that a cast refuses.
                Err(error) if error.code() == Code::Fault => {
                    let before = std::mem::replace(&mut shape, self.describe().await?);
                    if !shape.has_columns_of(&before) {
                        return Err(Error::outage(error.message()));
                    }
                    format!("which cannot be read: {error}")
                }
                Err(error) => return Err(error),
            };
            if count == 1 {
                return Ok(Portion {
                    asked: 1,
                    sightings: vec![Sighting::unreadable(&ids[0], &why)],
                    shape,
                });
            }
            count /= 2;
        }
    }

    /// `None` if the rows are too many.
    async fn fetch(&self, shape: &Shape, ids: &[String]) -> Result<Option<Vec<Sighting>>> {
        let Fetched::Rows(products) = self.rows(&shape.products, ids).await? else {
            return Ok(None);
        };
        let skus = match &shape.skus {
            Some(selection) if !products.is_empty() => self.rows(selection, ids).await?,
            _ => Fetched::Rows(Vec::new()),
        };
        Ok(match skus {
            Fetched::Rows(skus) => Some(Sighting::all(shape, ids, products, skus)),
            Fetched::TooMany => None,
        })
    }

    async fn rows(&self, selection: &Selection, ids: &[String]) -> Result<Fetched> {
        let most_bytes = match ids {
            [_] => MOST_BYTES_OF_ONE_PRODUCT,
            _ => MOST_BYTES,
        };
        let query = &selection.query;
        self.database()
            .rows_with(query, &query.columns, selection.key(), ids, most_bytes)
            .await
    }
}
