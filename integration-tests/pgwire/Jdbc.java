import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.StringJoiner;

/** Does what a BI tool does through JDBC, and prints each row after the name of its step. */
public class Jdbc {
    public static void main(String[] arguments) throws Exception {
        try (Connection db = DriverManager.getConnection(arguments[0])) {
            browse(db.getMetaData());
            query(db);
            page(db);
            cancel(db, arguments[1]);
            System.out.println("valid|" + db.isValid(30) + "|" + db.getSchema());
        }
    }

    static void browse(DatabaseMetaData meta) throws SQLException {
        print("catalogs", meta.getCatalogs(), "TABLE_CAT");
        print("schemas", meta.getSchemas(), "TABLE_SCHEM");
        String[] kinds = {"TABLE", "VIEW"};
        print("tables", meta.getTables(null, "%", "%", kinds), "TABLE_SCHEM", "TABLE_NAME");
        print("columns", meta.getColumns(null, "magic", "all", "%"), "COLUMN_NAME", "TYPE_NAME", "REMARKS");
        print("types", meta.getTypeInfo(), "TYPE_NAME");
        print("none", meta.getPrimaryKeys(null, "magic", "all"));
        print("none", meta.getImportedKeys(null, "magic", "all"));
        print("none", meta.getIndexInfo(null, "magic", "all", false, true));
        print("none", meta.getFunctions(null, "magic", "%"));
        print("none", meta.getProcedures(null, "magic", "%"));
        print("none", meta.getUDTs(null, "magic", "%", null));
        meta.getTablePrivileges(null, "magic", "all").close();
        meta.getSQLKeywords();
        meta.getMaxColumnNameLength();
        meta.getDefaultTransactionIsolation();
    }

    static void query(Connection db) throws SQLException {
        PreparedStatement statement = db.prepareStatement(
            "SELECT metric_time__month AS month, SUM(revenue) AS paid, SUM(orders) AS n FROM magic.all"
                + " WHERE region = ? AND customer__joined >= ? AND metric_time < ? AND quantity > ?"
                + " GROUP BY 1 ORDER BY 1");
        ResultSetMetaData shape = statement.getMetaData();
        for (int n = 1; n <= shape.getColumnCount(); n++) {
            System.out.println("shape|" + shape.getColumnLabel(n) + "|" + shape.getColumnTypeName(n));
        }
        // From the fifth run the driver keeps the statement, and then asks for binary rows.
        for (int run = 0; run < 8; run++) {
            statement.setString(1, "EU");
            statement.setDate(2, java.sql.Date.valueOf("2024-02-01"));
            statement.setTimestamp(3, Timestamp.valueOf("2025-03-10 09:00:00"));
            statement.setInt(4, 1);
            print("run" + run, statement.executeQuery(), "month", "paid", "n");
        }
        PreparedStatement echo = db.prepareStatement("SELECT ? AS a, ? AS b, ? AS c, ? AS d");
        echo.setBigDecimal(1, new BigDecimal("-12.50"));
        echo.setDouble(2, 0.25);
        echo.setObject(3, LocalDate.of(2024, 2, 29));
        echo.setObject(4, OffsetDateTime.parse("2024-02-29T12:00:00Z"));
        print("echo", echo.executeQuery(), "a", "b", "c", "d");
    }

    static void page(Connection db) throws SQLException {
        db.setAutoCommit(false);
        db.setReadOnly(true);
        Statement statement = db.createStatement();
        statement.setFetchSize(7);
        String sql = "SELECT metric_time__day AS day, SUM(orders) AS n FROM magic.all GROUP BY 1 ORDER BY 1";
        print("pages", statement.executeQuery(sql), "day", "n");
        statement.setMaxRows(2);
        print("first", statement.executeQuery(sql), "day", "n");
        db.commit();
        db.setAutoCommit(true);
    }

    static void cancel(Connection db, String slow) throws SQLException {
        Statement statement = db.createStatement();
        statement.setQueryTimeout(1);
        try {
            statement.executeQuery(slow);
        } catch (SQLException error) {
            System.out.println("cancelled|" + error.getSQLState());
        }
    }

    static void print(String step, ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            StringJoiner line = new StringJoiner("|").add(step);
            for (String column : columns) {
                line.add(String.valueOf(rows.getObject(column)));
            }
            System.out.println(line);
        }
    }
}
