import java.sql.*;
import java.util.*;

/** Given a URL, copies `sample` to `copy` and prints what JDBC says of them. */
public class Jdbc {
    static void print(String label, ResultSet rows, String... columns) throws SQLException {
        List<String> found = new ArrayList<>();
        while (rows.next()) {
            List<String> cells = new ArrayList<>();
            for (String column : columns) cells.add(rows.getString(column));
            found.add(String.join(" ", cells));
        }
        System.out.println(label + ": " + String.join(", ", found));
    }

    static void copy(Connection connection) throws SQLException {
        PreparedStatement select = connection.prepareStatement("SELECT * FROM sample WHERE id > ? LIMIT ?");
        PreparedStatement insert = connection.prepareStatement("INSERT INTO copy VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
        select.setLong(1, Long.MIN_VALUE);
        select.setInt(2, 10);
        ResultSet rows = select.executeQuery();
        while (rows.next()) {
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) insert.setObject(i, rows.getObject(i));
            insert.addBatch();
        }
        insert.executeBatch();
    }

    static void browse(DatabaseMetaData meta, String db) throws SQLException {
        print("tables", meta.getTables(db, null, "sam%", null), "TABLE_NAME", "TABLE_TYPE");
        print("columns", meta.getColumns(db, null, "sample", "%"), "COLUMN_NAME", "TYPE_NAME", "NULLABLE");
        print("price", meta.getColumns(db, null, "sample", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS", "REMARKS");
        print("key", meta.getPrimaryKeys(db, null, "sample"), "COLUMN_NAME", "KEY_SEQ");
        print("index", meta.getIndexInfo(db, null, "sample", false, true), "INDEX_NAME", "COLUMN_NAME");
        print("row", meta.getBestRowIdentifier(db, null, "sample", 0, true), "COLUMN_NAME");
        print("imported", meta.getImportedKeys(db, null, "sample"), "FK_NAME");
        print("exported", meta.getExportedKeys(db, null, "sample"), "FK_NAME");
        print("procedures", meta.getProcedures(db, null, "%"), "PROCEDURE_NAME");
        print("functions", meta.getFunctions(db, null, "%"), "FUNCTION_NAME");
        print("catalogs", meta.getCatalogs(), "TABLE_CAT");
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0], "root", System.getenv("MYSQL_PWD"))) {
            copy(connection);
            browse(connection.getMetaData(), connection.getCatalog());
        }
    }
}
