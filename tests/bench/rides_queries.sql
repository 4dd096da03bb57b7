-- Ad-hoc analysis over several tables. One a line; every LIMIT has a total order.
SELECT sum(km), avg(tip), min(km), max(km), count(stars) FROM trips
SELECT status, count(*), avg(km), stddev_samp(km), sum(fare) FROM trips GROUP BY status ORDER BY status
SELECT count(*), sum(fare) FROM trips WHERE km / seconds * 3600 > 35 AND tip IS NULL
SELECT from_zone, to_zone, count(*) AS n, avg(seconds) FROM trips GROUP BY from_zone, to_zone ORDER BY n DESC, from_zone, to_zone LIMIT 20
SELECT extract(year FROM started_at) AS y, extract(month FROM started_at) AS m, count(*), sum(fare + coalesce(tip, 0)) FROM trips GROUP BY y, m ORDER BY y, m
SELECT CAST(started_at AS DATE) AS d, count(DISTINCT rider_id), count(DISTINCT plate) FROM trips WHERE started_at >= '2026-11-01' GROUP BY d ORDER BY d
SELECT floor(km / 5) * 5 AS bucket, count(*), avg(stars) FROM trips GROUP BY bucket ORDER BY bucket
SELECT trip_id, km, fare FROM trips ORDER BY km DESC, trip_id LIMIT 25
SELECT trip_id, plate, started_at FROM trips WHERE status = 'disputed' ORDER BY plate, started_at, trip_id LIMIT 20 OFFSET 50000
SELECT rider_id, sum(fare) AS spent, max(started_at) FROM trips GROUP BY rider_id HAVING count(*) >= 5 ORDER BY spent DESC, rider_id LIMIT 20
SELECT plate, count(*) AS n, sum(km) FROM trips WHERE stars <= 2 GROUP BY plate ORDER BY n DESC, plate LIMIT 20
SELECT from_zone, median(km) FROM trips WHERE from_zone < 30 GROUP BY from_zone ORDER BY from_zone
SELECT r.tier, r.country, count(*) AS n, sum(t.fare) FROM trips t JOIN riders r ON t.rider_id = r.rider_id GROUP BY r.tier, r.country ORDER BY n DESC, r.tier, r.country LIMIT 20
SELECT c.make, c.electric, sum(t.km), count(*) AS n FROM trips t JOIN cars c ON t.plate = c.plate GROUP BY c.make, c.electric ORDER BY n DESC, c.make, c.electric LIMIT 20
SELECT a.borough, b.borough, count(*) AS n, avg(t.fare) FROM trips t JOIN zones a ON t.from_zone = a.zone_id LEFT JOIN zones b ON t.to_zone = b.zone_id GROUP BY a.borough, b.borough ORDER BY n DESC, a.borough, b.borough LIMIT 20
SELECT count(*), sum(t.fare) FROM trips t JOIN cars c ON t.plate = c.plate AND t.to_zone = c.home_zone
SELECT r.email, count(*) AS n FROM trips t JOIN riders r ON t.rider_id = r.rider_id WHERE r.tier = 'student' AND r.joined_on < '2020-01-01' GROUP BY r.email ORDER BY n DESC, r.email LIMIT 10
SELECT tier, count(*) FROM riders WHERE rider_id NOT IN (SELECT rider_id FROM trips WHERE rider_id IS NOT NULL AND started_at >= '2026-10-01') GROUP BY tier ORDER BY tier
SELECT count(*) FROM riders r WHERE EXISTS (SELECT 1 FROM trips t WHERE t.rider_id = r.rider_id AND t.km > 55)
SELECT a.email, count(*) AS n FROM riders a JOIN riders b ON b.referred_by = a.rider_id WHERE a.country = b.country GROUP BY a.email ORDER BY n DESC, a.email LIMIT 10
SELECT t.stars, count(*), avg(char_length(v.body)) FROM reviews v JOIN trips t ON v.trip_id = t.trip_id GROUP BY t.stars ORDER BY 2 DESC, t.stars
SELECT count(*) FROM reviews WHERE body LIKE '%shopmap%' OR body LIKE '%newsgo%fin%'
SELECT substring(body, 1, 6) AS opening, count(*) AS n, max(body) FROM reviews GROUP BY opening ORDER BY n DESC, opening LIMIT 10
SELECT upper(substring(email, position('@' IN email) + 1)) AS provider, count(*) AS n FROM riders GROUP BY provider ORDER BY n DESC, provider LIMIT 10
SELECT count(*) FROM trips t JOIN (SELECT from_zone, avg(km) AS usual FROM trips GROUP BY from_zone) z ON t.from_zone = z.from_zone WHERE t.km > 4 * z.usual
SELECT count(*), sum(fare) FROM (SELECT fare, row_number() OVER (PARTITION BY rider_id ORDER BY started_at DESC, trip_id) AS nth FROM trips) t WHERE nth = 1
SELECT from_zone, trip_id, fare FROM (SELECT from_zone, trip_id, fare, rank() OVER (PARTITION BY from_zone ORDER BY fare DESC, trip_id) AS place FROM trips) t WHERE place <= 3 ORDER BY from_zone, fare DESC, trip_id LIMIT 30
SELECT max(recent) FROM (SELECT sum(seconds) OVER (PARTITION BY plate ORDER BY started_at, trip_id ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS recent FROM trips WHERE started_at < '2025-07-01') t
SELECT d, sum(revenue) OVER (ORDER BY d) FROM (SELECT CAST(started_at AS DATE) AS d, sum(fare) AS revenue FROM trips GROUP BY d) t ORDER BY d DESC LIMIT 10
SELECT count(*) FROM (SELECT rider_id FROM trips WHERE started_at < '2025-04-01' INTERSECT SELECT rider_id FROM trips WHERE started_at >= '2026-10-01') t
SELECT count(*) FROM (SELECT plate, from_zone FROM trips WHERE stars = 1 EXCEPT SELECT plate, to_zone FROM trips WHERE stars = 5) t
SELECT count(*) FROM (SELECT rider_id FROM trips WHERE tip > 10 UNION SELECT referred_by FROM riders) t
SELECT status, stars, count(*) AS n, sum(fare) FROM trips GROUP BY ROLLUP(status, stars) ORDER BY n DESC, status, stars
SELECT count(*), count(a.n), count(b.n) FROM (SELECT rider_id, count(*) AS n FROM trips WHERE status = 'cancelled' GROUP BY rider_id) a FULL JOIN (SELECT rider_id, count(*) AS n FROM trips WHERE stars = 1 GROUP BY rider_id) b ON a.rider_id = b.rider_id
SELECT count(*) FROM zones a JOIN zones b ON a.zone_id < b.zone_id AND pow(a.latitude - b.latitude, 2) + pow(a.longitude - b.longitude, 2) < 0.01
SELECT count(*), sum(fare) FROM (SELECT DISTINCT plate, from_zone, fare FROM trips) t
