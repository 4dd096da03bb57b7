-- The panels of one site's dashboard, over the weblog table. One a line; serve.py draws the $values.
SELECT count(*), count(DISTINCT user_id), sum(revenue) FROM views WHERE site_id = $site AND day BETWEEN '$first' AND '$last'
SELECT day, count(*), avg(load_ms) FROM views WHERE site_id = $site AND day BETWEEN '$first' AND '$last' GROUP BY day ORDER BY day
SELECT url, count(*) AS n FROM views WHERE site_id = $site AND day BETWEEN '$first' AND '$last' GROUP BY url ORDER BY n DESC, url LIMIT 10
SELECT region_id, count(DISTINCT user_id) AS users FROM views WHERE site_id = $site AND day >= '$first' GROUP BY region_id ORDER BY users DESC, region_id LIMIT 10
SELECT search_phrase, count(*) AS n FROM views WHERE site_id = $site AND search_phrase <> '' GROUP BY search_phrase ORDER BY n DESC, search_phrase LIMIT 10
SELECT extract(hour FROM seen_at) AS h, count(*), sum(is_refresh) FROM views WHERE site_id = $site AND day = '$last' GROUP BY h ORDER BY h
SELECT seen_at, title, load_ms FROM views WHERE site_id = $site AND load_ms > $slow ORDER BY seen_at DESC, view_id LIMIT 20
SELECT screen_width, count(*), max(load_ms) FROM views WHERE site_id = $site AND day <= '$last' GROUP BY screen_width ORDER BY screen_width
