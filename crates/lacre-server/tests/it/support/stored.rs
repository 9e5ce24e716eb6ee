//! Looking at the store from outside, as whoever obtained a copy of it would.

use tokio_postgres::{Client, NoTls};

use super::TestApp;

impl TestApp {
    /// A connection of the test's own to the nodes' PostgreSQL database.
    pub async fn database(&self) -> Client {
        let url = self.database_url().expect("this is SQLite");
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    /// Whether `marker` is in any byte of SQLite's files, or in any row of PostgreSQL's tables.
    pub async fn store_holds(&self, marker: &str) -> bool {
        if self.database_url().is_none() {
            return std::fs::read_dir(self.data_dir()).unwrap().any(|file| {
                let bytes = std::fs::read(file.unwrap().path()).unwrap();
                String::from_utf8_lossy(&bytes).contains(marker)
            });
        }
        let client = self.database().await;
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
        for table in client.query(tables, &[]).await.unwrap() {
            let sql = format!(
                "SELECT 1 FROM {} t WHERE strpos(t::text, $1) > 0 OR strpos(t::text, $2) > 0",
                table.get::<_, &str>(0)
            );
            if !client.query(&sql, &[&marker, &hex::encode(marker)]).await.unwrap().is_empty() {
                return true;
            }
        }
        false
    }
}
