-- What the synthetic data sets are made with, in DuckDB's dialect. Each is a pure function of its arguments.
CREATE MACRO unit(i, salt) AS (hash(md5_number_lower(i || ':' || salt)) % 1000000007) / 1000000007.0;
CREATE MACRO skewed(i, salt, n, steep) AS floor(n * pow(unit(i, salt), steep))::BIGINT;
CREATE MACRO scatter(i, salt) AS (md5_number_lower(i || ':' || salt) >> 1)::BIGINT;
CREATE MACRO syllable(k) AS
    ['ka','lo','mi','ren','sto','va','news','ar','bel','cho','du','el','fin','go','hu','map','ix',
     'jo','shop','nu','or','pe','qui','ra','su','te','ul','vo','wi','xe','yo','zan'][1 + k % 32];
CREATE MACRO word(k) AS syllable(k) || syllable(k // 32) || syllable(k // 1024);
