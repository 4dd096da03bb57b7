-- What analysts ask: windows, text, dates, percentiles and awkward joins. One a line; every LIMIT has a total order.
SELECT max(r), sum(r * units) FROM (SELECT units, rank() OVER (ORDER BY billed) AS r FROM claims) t
SELECT max(s), avg(s) FROM (SELECT sum(allowed) OVER (ORDER BY filed_at, claim_id) AS s FROM claims) t
SELECT n, count(*), avg(billed) FROM (SELECT billed, ntile(10) OVER (ORDER BY billed) AS n FROM claims) t GROUP BY n ORDER BY n
SELECT max(p), count(*) FROM (SELECT billed / sum(billed) OVER () AS p FROM claims) t WHERE p > 1e-6
SELECT avg(m) FROM (SELECT avg(billed) OVER (ORDER BY claim_id ROWS BETWEEN 99 PRECEDING AND CURRENT ROW) AS m FROM claims) t
SELECT avg(g) FROM (SELECT datediff(svc_date, lag(svc_date) OVER (PARTITION BY member_id ORDER BY svc_date, claim_id)) AS g FROM claims) t
    -- duckdb: datediff(svc_date, => (svc_date -
    -- clickhouse: datediff(svc_date, lag(svc_date) => (svc_date - lag(toNullable(svc_date))
SELECT status, sum(r) FROM (SELECT status, dense_rank() OVER (PARTITION BY status ORDER BY allowed DESC) AS r FROM claims) t GROUP BY 1 ORDER BY 1
SELECT count(*), sum(billed) FROM (SELECT billed, row_number() OVER (PARTITION BY member_id ORDER BY filed_at DESC, claim_id) AS r FROM claims) t WHERE r = 1
SELECT provider_id, ref FROM (SELECT provider_id, ref, row_number() OVER (PARTITION BY provider_id ORDER BY billed DESC, claim_id) AS r FROM claims) t WHERE r <= 3 ORDER BY 1, 2 LIMIT 50
SELECT avg(m), max(x) FROM (SELECT max(billed) OVER (PARTITION BY provider_id ORDER BY filed_at, claim_id ROWS BETWEEN 10 PRECEDING AND 10 FOLLOWING) AS m, stddev_samp(billed) OVER (PARTITION BY icd) AS x FROM claims) t
SELECT count(*) FROM (SELECT member_id FROM claims WHERE status = 'denied' INTERSECT SELECT member_id FROM claims WHERE status = 'appealed' EXCEPT SELECT member_id FROM members WHERE tier = 'gold') t
SELECT count(*) FROM (SELECT ref FROM claims WHERE units > 2 UNION SELECT ref FROM claims WHERE risk > 0.5) t
SELECT count(DISTINCT member_id), count(DISTINCT icd), count(DISTINCT ref), count(DISTINCT svc_date) FROM claims
SELECT status, count(DISTINCT member_id), count(DISTINCT provider_id), sum(billed) FROM claims GROUP BY 1 ORDER BY 1
SELECT year(svc_date), month(svc_date), count(DISTINCT CASE WHEN status = 'denied' THEN member_id END), count(DISTINCT CASE WHEN units > 5 THEN icd END) FROM claims GROUP BY 1, 2 ORDER BY 1, 2
SELECT count(DISTINCT note) FROM claims
SELECT upper(substring(trim(note), 1, 8)) AS k, count(*) FROM claims GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
SELECT sum(char_length(replace(lower(note), 'pain', 'ache'))), max(reverse(ref)) FROM claims
SELECT split_part(note, ' ', 2) AS k, count(*) FROM claims WHERE note IS NOT NULL GROUP BY 1 ORDER BY 1
    -- clickhouse: split_part(note, ' ', 2) => splitByChar(' ', assumeNotNull(note))[2]
SELECT count(*) FROM claims WHERE lower(note) LIKE '%cardiac%urgent%' OR note LIKE '%MRI _ight%'
SELECT count(*) FROM claims WHERE note REGEXP '[0-9]{3}mg (stable|normal)'
    -- duckdb: note REGEXP '[0-9]{3}mg (stable|normal)' => regexp_matches(note, '[0-9]{3}mg (stable|normal)')
SELECT regexp_extract(note, '([0-9]+)mg', 1) AS k, count(*) FROM claims GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
    -- clickhouse: regexp_extract(note, '([0-9]+)mg', 1) => extract(note, '([0-9]+)mg')
SELECT sum(length(regexp_replace(ref, '[0-9]+', ''))) FROM claims WHERE units > 3
    -- duckdb: '') => '', 'g')
SELECT date_format(filed_at, '%Y-%m-%d %H') AS k, count(*) FROM claims GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
    -- duckdb: date_format => strftime
    -- clickhouse: date_format => formatDateTime
SELECT quarter(filed_at), hour(filed_at), avg(datediff(paid_date, svc_date)) FROM claims GROUP BY 1, 2 ORDER BY 1, 2
    -- duckdb: datediff(paid_date, svc_date) => paid_date - svc_date
    -- clickhouse: datediff(paid_date, svc_date) => paid_date - svc_date
SELECT provider_id, sum(CASE WHEN status = 'paid' THEN allowed ELSE 0 END) AS a, sum(CASE WHEN status = 'denied' THEN billed END), avg(CASE WHEN risk > 0.5 THEN billed END), count(CASE WHEN paid_date IS NULL THEN 1 END), max(CASE WHEN icd LIKE 'A%' THEN ref END) FROM claims GROUP BY 1 ORDER BY a DESC, 1 LIMIT 20
SELECT count(*), sum(billed) FROM claims WHERE units * 7 + claim_id IN ($numbers)
SELECT status, count(*) FROM claims WHERE icd IN ($codes) GROUP BY 1 ORDER BY 1
SELECT count(*) FROM claims c WHERE billed > 3 * (SELECT avg(billed) FROM claims d WHERE d.member_id = c.member_id)
SELECT count(*) FROM claims c WHERE EXISTS (SELECT 1 FROM claims d WHERE d.member_id = c.member_id AND d.icd = c.icd AND d.svc_date > c.svc_date)
SELECT count(*), sum(b.billed) FROM claims a JOIN claims b ON a.member_id = b.member_id AND a.provider_id = b.provider_id AND a.svc_date = b.svc_date AND a.claim_id < b.claim_id
SELECT a.region, count(*) FROM providers a JOIN providers b ON a.region = b.region AND b.rating > a.rating GROUP BY 1 ORDER BY 1
SELECT count(*), sum(b.income) FROM (SELECT * FROM members WHERE seq < 60000 AND seq % 2 = 0) a JOIN (SELECT * FROM members WHERE seq < 60000 AND seq % 2 = 1) b ON a.tier = b.tier AND b.income > a.income + 190000
SELECT claim_id, ref, note FROM claims ORDER BY billed DESC, claim_id LIMIT 20 OFFSET 1000000
SELECT claim_id FROM claims ORDER BY note, claim_id LIMIT 10 OFFSET 700000
    -- clickhouse: BY note => BY note NULLS FIRST
SELECT status, percentile(billed, 0.5), percentile(billed, 0.99) FROM claims GROUP BY 1 ORDER BY 1
    -- duckdb: percentile => quantile_cont
    -- clickhouse: percentile(billed, 0.5), percentile(billed, 0.99) => quantileExactInclusive(0.5)(billed), quantileExactInclusive(0.99)(billed)
SELECT avg(m) FROM (SELECT member_id, median(billed) AS m FROM claims GROUP BY 1) t
    -- clickhouse: median => quantileExactInclusive(0.5)
SELECT sum(length(g)), max(g) FROM (SELECT group_concat(DISTINCT icd ORDER BY icd SEPARATOR ',') AS g FROM claims GROUP BY member_id) t
    -- duckdb: ORDER BY icd SEPARATOR ',' => ORDER BY icd
    -- clickhouse: group_concat(DISTINCT icd ORDER BY icd SEPARATOR ',') => arrayStringConcat(arraySort(groupUniqArray(icd)), ',')
SELECT sum(length(g)) FROM (SELECT group_concat(ref) AS g FROM claims GROUP BY svc_date, status) t
    -- clickhouse: group_concat => groupConcat(',')
SELECT state, specialty, count(*), sum(billed) FROM claims c JOIN members m ON c.member_id = m.member_id JOIN providers p ON p.provider_id = c.provider_id GROUP BY ROLLUP(state, specialty) ORDER BY 3 DESC, 1, 2 LIMIT 20
SELECT count(*), count(c.claim_id), count(d.claim_id) FROM (SELECT * FROM claims WHERE units > 1) c FULL JOIN (SELECT * FROM claims WHERE risk > 0.4) d ON c.ref = d.ref
SELECT count(*) FROM (SELECT DISTINCT concat(icd, '-', CAST(provider_id AS CHAR), '-', status) AS k FROM claims) t
SELECT floor(ln(billed) * 4) AS b, count(*), stddev_samp(risk), corr(billed, risk), avg(round(billed / units, 2)) FROM claims GROUP BY 1 ORDER BY 1
SELECT count(*) FROM claims WHERE member_id NOT IN (SELECT member_id FROM members WHERE email LIKE '%.edu') AND coalesce(note, '') <> '' AND instr(note, 'knee') > 10
    -- clickhouse: instr => positionUTF8
SELECT sum(CAST(substring(note, instr(note, '#') + 1, 3) AS INT)), max(lpad(left(ref, 6), 10, '0')) FROM claims WHERE note LIKE '%#___%' AND instr(note, '#') > 0 AND substring(note, instr(note, '#') + 1, 3) NOT LIKE '% %'
    -- clickhouse: instr => positionUTF8
    -- clickhouse: substring => substringUTF8
SELECT count(*), max(r) FROM (SELECT billed / avg(billed) OVER (PARTITION BY status) AS r, count(risk) OVER (PARTITION BY status) AS n FROM claims) t WHERE r > 2 AND n > 5
    -- clickhouse: count(risk) => sum(risk IS NOT NULL)
SELECT claim_id, ref, count(*) OVER () FROM claims WHERE units > 2 ORDER BY billed DESC, claim_id LIMIT 10
SELECT count(*) FROM (SELECT billed, max(billed) OVER (PARTITION BY paid_date) AS m FROM claims) t WHERE billed = m
SELECT upper(substring(email, position('@' IN email) + 1)) AS k, count(*) FROM members GROUP BY 1 ORDER BY 2 DESC, 1
SELECT count(*) FROM members a WHERE seq < 20000 AND NOT EXISTS (SELECT 1 FROM members b WHERE b.state = a.state AND b.income > a.income AND b.born > a.born)
SELECT sum(n) FROM (SELECT (SELECT count(*) FROM members b WHERE b.state = a.state AND b.income > a.income) AS n FROM members a WHERE seq < 3000) t
    -- clickhouse: (SELECT count(*) FROM members b WHERE b.state = a.state AND b.income > a.income) => count(b.seq)
    -- clickhouse: a WHERE seq < 3000 => a LEFT JOIN members b ON b.state = a.state AND b.income > a.income WHERE a.seq < 3000 GROUP BY a.seq
SELECT count(*) FROM members a WHERE seq < 100000 AND EXISTS (SELECT 1 FROM members b WHERE b.tier = a.tier AND b.state <> a.state)
SELECT date_trunc('hour', filed_at) AS h, count(*), sum(billed) FROM claims GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5
SELECT CAST(billed AS DECIMAL(10, 1)) AS b, count(*) FROM claims GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5
    -- clickhouse: CAST(billed AS => CAST(round(billed, 1) + 0.01 AS
SELECT max(length(CAST(billed AS CHAR))), max(CAST(filed_at AS CHAR)), max(CAST(allowed AS CHAR)) > '' FROM claims
    -- clickhouse: CAST(allowed AS CHAR) => toString(allowed)
SELECT max(md5(ref)) FROM claims WHERE units > 3
    -- clickhouse: md5(ref) => lower(hex(MD5(ref)))
SELECT icd, min(note), max(note), max_by(ref, billed) FROM claims GROUP BY 1 ORDER BY 1 LIMIT 5
    -- clickhouse: max_by => argMax
SELECT count(*) FROM claims WHERE note LIKE '%knee%' OR note LIKE '%MRI%' OR note LIKE '%urgent lab%' OR note LIKE '%99%' OR ref LIKE '%abc%'
SELECT count(*) FROM claims c JOIN (SELECT pname, provider_id FROM providers WHERE provider_id < 20) p ON c.note LIKE concat('%#', p.provider_id, '77%') WHERE c.claim_id < 200000
SELECT count(*), sum(billed) FROM claims c JOIN (SELECT provider_id, joined FROM providers WHERE provider_id < 200) p ON c.svc_date BETWEEN p.joined AND p.joined + INTERVAL 3 DAY
SELECT status, icd, year(svc_date) AS y, count(*), count(DISTINCT provider_id) FROM claims GROUP BY CUBE(status, icd, year(svc_date)) ORDER BY 4 DESC, 5, 1, 2, 3 LIMIT 5
SELECT avg(s) FROM (SELECT sum(billed) OVER (PARTITION BY status ORDER BY filed_at, claim_id) AS s FROM claims) t
SELECT avg(s) FROM (SELECT count(*) OVER (PARTITION BY provider_id ORDER BY units RANGE BETWEEN 2 PRECEDING AND CURRENT ROW) AS s FROM claims) t
SELECT count(*) FROM (SELECT DISTINCT member_id, provider_id, svc_date, icd FROM claims) t
SELECT sum(greatest(billed, coalesce(risk, 0) * 100, units)), sum(pow(billed, 0.3)), sum(sqrt(billed)), sum(exp(-risk)), sum(units % 7), sum(abs(allowed - 100) / units) FROM claims
SELECT count(*) FROM claims WHERE filed_at + INTERVAL 1 MONTH > paid_date + INTERVAL 10 DAY AND last_day(svc_date) < paid_date
SELECT ref FROM claims ORDER BY lower(note) DESC, ref LIMIT 10
SELECT CASE WHEN note LIKE '%Cardiac%' THEN 'c' WHEN note LIKE '%knee%' THEN 'k' WHEN billed > 1000 THEN 'big' WHEN icd LIKE 'A%' THEN icd ELSE 'other' END AS k, count(*) FROM claims GROUP BY 1 ORDER BY 1 LIMIT 10
SELECT approx_count_distinct(ref) > 0, percentile_approx(billed, 0.9) > 0 FROM claims
    -- duckdb: percentile_approx => approx_quantile
    -- clickhouse: approx_count_distinct => uniq
    -- clickhouse: percentile_approx(billed, 0.9) => quantile(0.9)(billed)
SELECT count(*) FROM (SELECT member_id, svc_date FROM claims EXCEPT SELECT member_id, paid_date FROM claims) t
SELECT median(billed), median(units), percentile(risk, 0.9) FROM claims
    -- duckdb: percentile => quantile_cont
    -- clickhouse: median => quantileExactInclusive(0.5)
    -- clickhouse: percentile(risk, 0.9) => quantileExactInclusive(0.9)(risk)
SELECT max(concat_ws('|', ref, icd, status, note)), sum(length(concat(ref, note))) FROM claims
    -- duckdb: length(concat(ref, note)) => strlen(ref || note)
    -- clickhouse: concat_ws('|', ref, icd, status, note) => concat(ref, '|', icd, '|', status, ifNull(concat('|', note), ''))
