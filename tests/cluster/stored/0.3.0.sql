-- What this release adds to the one before. The daemons run in the cluster's folder, wherever that is.
CREATE STORAGE VAULT lake PROPERTIES ("type" = "directory", "path" = "/proc/self/cwd/vault");
CREATE TABLE shared_stock (item INT, amount BIGINT, note STRING) UNIQUE KEY (item) DISTRIBUTED BY HASH (item) BUCKETS 3
PROPERTIES ("storage_vault_name" = "lake", "file_cache_ttl_seconds" = "3600");
INSERT INTO shared_stock SELECT number, number * 3, concat('note ', number % 7) FROM numbers("number" = "900");
DELETE FROM shared_stock WHERE item % 90 = 0;
CREATE TABLE cloned_stock CLONE shared_stock;
UPDATE cloned_stock SET amount = -1 WHERE item < 5;

GRANT USAGE_PRIV ON STORAGE VAULT 'lake' TO bob;
GRANT USAGE_PRIV ON COMPUTE GROUP 'online' TO bob;
BACKUP SNAPSHOT shop.kept TO lake;
