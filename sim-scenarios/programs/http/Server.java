import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/** A durable set of numbers. PUT /7 adds one, as an empty file, and GET / lists them. */
public class Server {
    private static final Path FOLDER = Path.of(".");

    public static void main(String[] arguments) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(8000), 0);
        server.createContext("/", Server::handle);
        server.start();
    }

    private static void handle(HttpExchange exchange) throws IOException {
        boolean isAdd = exchange.getRequestMethod().equals("PUT");
        String text = isAdd ? add(exchange.getRequestURI().getPath()) : String.join(" ", FOLDER.toFile().list());
        byte[] body = text.getBytes();
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    private static String add(String path) throws IOException {
        Files.write(Path.of(path).getFileName(), new byte[0]);
        try (FileChannel folder = FileChannel.open(FOLDER)) {
            folder.force(true);
        }
        return "ok";
    }
}
