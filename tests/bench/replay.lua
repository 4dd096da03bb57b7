-- A sysbench script: each connection goes round a file of queries, one a line, from a place of its own.
sysbench.cmdline.options = {queries = {"The file of queries", ""}}

local queries, at, connection = {}

function thread_init(number)
   for line in io.lines(sysbench.opt.queries) do
      table.insert(queries, line)
   end
   at = math.floor(number * #queries / sysbench.opt.threads)
   connection = sysbench.sql.driver():connect()
end

function event()
   at = at % #queries + 1
   connection:query(queries[at])
end
