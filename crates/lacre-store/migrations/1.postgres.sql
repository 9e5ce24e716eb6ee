-- These tables turn over all the time: vacuum them by churn, not by size.
ALTER TABLE queue SET (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
ALTER TABLE lanes SET (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.01);

-- The default compression, pglz, takes longer than writing a payload whole.
ALTER TABLE events ALTER data SET STORAGE EXTERNAL;
