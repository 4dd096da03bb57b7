-- A ride-hailing service, in DuckDB's dialect. It has what the other workloads lack: doubles, NULLs in keys,
-- sparse 64-bit and text keys, no useful sort order, heavy skew and long strings. $rows is the number of trips.
CREATE MACRO rider_key(n) AS scatter(n, 'rider');
CREATE MACRO plate(n) AS upper(word(scatter(n, 'plate'))) || '-' || n;

CREATE TABLE zones AS
SELECT i::INT AS zone_id, word(scatter(i, 'zone')) || ' ' || i AS zone_name, word(i % 14 * 37) AS borough,
       40 + unit(i, 'lat') AS latitude, -74 + unit(i, 'lon') AS longitude
FROM range(600) AS t(i);

CREATE TABLE riders AS
SELECT rider_key(i) AS rider_id,
       word(scatter(i, 'first')) || '.' || word(scatter(i, 'last')) || i || '@' || word(skewed(i, 'mail', 300, 5)) || '.example' AS email,
       CASE WHEN unit(i, 'known') < 0.9 THEN word(skewed(i, 'country', 120, 4)) END AS country,
       DATE '2019-01-01' + skewed(i, 'joined', 2500, 0.6)::INT AS joined_on,
       ['free', 'plus', 'business', 'student'][1 + skewed(i, 'tier', 4, 2)] AS tier,
       CASE WHEN i > 0 AND unit(i, 'referred') < 0.3 THEN rider_key(skewed(i, 'by', i, 3)) END AS referred_by
FROM range($rows // 10) AS t(i);

CREATE TABLE cars AS
SELECT plate(i) AS plate, word(skewed(i, 'make', 40, 2)) AS make, (2008 + skewed(i, 'built', 19, 0.5))::SMALLINT AS built,
       (unit(i, 'electric') < 0.2)::TINYINT AS electric, skewed(i, 'home', 600, 2)::INT AS home_zone
FROM range($rows // 100) AS t(i);

CREATE TABLE trips AS
SELECT scatter(i, 'trip') AS trip_id,
       CASE WHEN unit(i, 'guest') < 0.96 THEN rider_key(skewed(i, 'rider', $rows // 10, 3)) END AS rider_id,
       plate(skewed(i, 'car', $rows // 100, 1.5)) AS plate,
       TIMESTAMP '2025-01-01' + to_seconds(floor(unit(i, 'start') * 730 * 86400)::BIGINT) AS started_at,
       skewed(i, 'from', 600, 3)::INT AS from_zone,
       CASE WHEN unit(i, 'arrived') < 0.97 THEN skewed(i, 'to', 600, 2)::INT END AS to_zone,
       ['done', 'cancelled', 'no show', 'disputed'][1 + skewed(i, 'status', 4, 9)] AS status,
       km,
       (120 + km * 150 * (0.5 + unit(i, 'traffic')))::INT AS seconds,
       (2.5 + km * 1.8)::DECIMAL(10, 2) AS fare,
       CASE WHEN unit(i, 'tipped') < 0.4 THEN round(km * unit(i, 'tip'), 2) END AS tip,
       CASE WHEN unit(i, 'rated') < 0.55 THEN (5 - skewed(i, 'stars', 5, 4))::TINYINT END AS stars
FROM (SELECT i, 0.3 + 60 * pow(unit(i, 'km'), 5) AS km FROM range($rows) AS t(i));

CREATE TABLE reviews AS
SELECT scatter(i, 'review') AS review_id, scatter(skewed(i, 'about', $rows, 1), 'trip') AS trip_id,
       array_to_string([word(skewed(i * 100 + w, 'said', 20000, 3)) FOR w IN range(8 + skewed(i, 'words', 50, 2))], ' ') AS body
FROM range($rows // 20) AS t(i);
