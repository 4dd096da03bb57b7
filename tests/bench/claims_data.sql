-- A health insurer, in DuckDB's dialect. Its text does not repeat, so no dictionary helps, and some is not ASCII.
-- $rows is the number of claims.
CREATE MACRO member_key(n) AS scatter(n, 'member') >> 19;
CREATE MACRO pick(choices, share) AS choices[1 + floor(share * len(choices))::INT];
-- One random number holds twelve terms.
CREATE MACRO term(k, place) AS
    ['pain', 'acute', 'chronic', 'patient', 'reports', 'follow-up', 'left', 'right', 'knee', 'Fever', 'denied', 'review',
     'MRI', 'dose', 'mg', 'stable', 'referred', 'to', 'the', 'with', 'no', 'history', 'of', 'Cardiac', 'lab', 'urgent',
     'café', 'visit', 'pending', 'normal'][1 + k // (30 ** place)::BIGINT % 30];

CREATE TABLE providers AS
SELECT i::INT AS provider_id, 'Clinic ' || term(scatter(i, 'name'), 0) || ' ' || i AS pname,
       'spec' || skewed(i, 'specialty', 40, 1) AS specialty, pick(['N', 'S', 'E', 'W'], unit(i, 'region')) AS region,
       unit(i, 'rating') * 5 AS rating, DATE '2021-01-01' + skewed(i, 'joined', 1400, 1)::INT AS joined
FROM range(5000) AS t(i);

CREATE TABLE members AS
SELECT i::INT AS seq, member_key(i) AS member_id,
       lower(term(scatter(i, 'name'), 0)) || '.' || md5(i::VARCHAR)[:8] || '@'
           || pick(['mail.com', 'corp.example.org', 'x.io', 'uni.edu'], unit(i, 'mail')) AS email,
       'S' || skewed(i, 'state', 50, 2) AS state, DATE '1940-01-01' + skewed(i, 'born', 28000, 1)::INT AS born,
       pick(['gold', 'silver', 'bronze'], unit(i, 'tier')) AS tier,
       CASE WHEN unit(i, 'declared') < 0.9 THEN unit(i, 'income') * 2e5 END AS income
FROM range($rows * 3 // 20) AS t(i);

CREATE TABLE claims AS
SELECT i AS claim_id, member_key(skewed(i, 'whose', $rows * 3 // 20, 2.5)) AS member_id,
       skewed(i, 'provider', 5000, 3)::INT AS provider_id,
       DATE '2021-01-01' + floor(days)::INT AS svc_date,
       TIMESTAMP '2021-01-01' + to_seconds(floor(days * 86400 + unit(i, 'filed') * 3e6)::BIGINT) AS filed_at,
       CASE WHEN unit(i, 'settled') < 0.7 THEN DATE '2021-02-01' + floor(days + unit(i, 'paid') * 90)::INT END AS paid_date,
       pick(['paid', 'paid', 'paid', 'denied', 'pending', 'appealed', 'void'], unit(i, 'status')) AS status,
       printf('%c%02d.%d', 65 + floor(unit(i, 'organ') * unit(i, 'ailment') * 26)::INT, code % 99, code // 99 % 9) AS icd,
       exp(size * 9) AS billed,
       CASE WHEN unit(i, 'assessed') < 0.85 THEN (unit(i, 'allowed') * size * 4000)::DECIMAL(12, 2) END AS allowed,
       (1 + skewed(i, 'units', 30, 4))::INT AS units,
       CASE WHEN unit(i, 'scored') < 0.6 THEN unit(i, 'risk') END AS risk,
       md5(i::VARCHAR) AS ref,
       CASE WHEN wordiness >= 0.2 THEN concat_ws(' ',
           term(k, 0), term(k, 1), term(k, 2), term(k, 3), '#' || code // 1000 % 1000000, term(k, 4), term(k, 5),
           CASE WHEN wordiness >= 0.6 THEN concat_ws(' ',
               term(k, 6), term(k, 7), term(k, 8), term(k, 9), code // 1000000000 % 500 || 'mg', term(k, 10)) END) END AS note
FROM (SELECT i, unit(i, 'day') * 1400 AS days, unit(i, 'size') AS size, scatter(i, 'code') AS code,
             unit(i, 'wordiness') AS wordiness, scatter(i, 'note') AS k
      FROM range($rows) AS t(i));
