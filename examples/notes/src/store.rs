//! A file for each note, and a cache of those that were written or read.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use axum::Router;
use tokio::fs::{self, File};
use tokio::io::AsyncWriteExt;
use tonic::Status;
use tonic::transport::Server;

use crate::{Error, rpc};

static CACHE: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
static DRAFTS: AtomicU64 = AtomicU64::new(0);

pub struct Store {
    /// It must exist.
    pub folder: PathBuf,
    /// Without this, a note is acknowledged before it is on the disk.
    pub syncs: bool,
}

impl Store {
    pub async fn serve(self, address: SocketAddr) -> Result<(), Error> {
        let writer = Arc::new(self);
        let reader = writer.clone();
        let methods = Router::new()
            .route(rpc::PUT, rpc::method(move |text| writer.clone().put(text)))
            .route(rpc::GET, rpc::method(move |id| reader.clone().get(id)));
        let server = Server::builder().add_routes(methods.into());
        Ok(server.serve(address).await?)
    }

    async fn put(self: Arc<Self>, text: String) -> Result<String, Status> {
        let hash = move || (xxhash_rust::xxh3::xxh3_128(text.as_bytes()), text);
        let hashed = tokio::task::spawn_blocking(hash).await;
        let (hash, text) = hashed.map_err(|error| Status::internal(error.to_string()))?;
        let id = format!("{hash:032x}");
        let written = self.write(&id, &text).await;
        written.map_err(|error| Status::unavailable(error.to_string()))?;
        CACHE.lock().unwrap().insert(id.clone(), text);
        Ok(id)
    }

    async fn get(self: Arc<Self>, id: String) -> Result<String, Status> {
        if u128::from_str_radix(&id, 16).is_err() {
            return Err(Status::not_found(id));
        }
        if let Some(text) = CACHE.lock().unwrap().get(&id) {
            return Ok(text.clone());
        }
        let text = match fs::read(self.folder.join(&id)).await {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(Status::not_found(id)),
            Err(error) => return Err(Status::unavailable(error.to_string())),
        };
        CACHE.lock().unwrap().insert(id, text.clone());
        Ok(text)
    }

    async fn write(&self, id: &str, text: &str) -> io::Result<()> {
        let draft = format!("draft-{}", DRAFTS.fetch_add(1, Relaxed));
        let draft = self.folder.join(draft);
        // A draft from before a power cut may still be a second name of a note.
        let _ = fs::remove_file(&draft).await;
        let mut file = File::create_new(&draft).await?;
        file.write_all(text.as_bytes()).await?;
        file.flush().await?;
        if self.syncs {
            file.sync_all().await?;
        }
        fs::rename(&draft, self.folder.join(id)).await?;
        if self.syncs {
            File::open(&self.folder).await?.sync_all().await?;
        }
        Ok(())
    }
}
