import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Turns a PEM bundle (first argument) into a Java trust store (second argument). */
class TrustStore {
    public static void main(String[] args) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        for (var authority : CertificateFactory.getInstance("X.509").generateCertificates(new FileInputStream(args[0]))) {
            store.setCertificateEntry("authority-" + store.size(), authority);
        }
        try (var out = new FileOutputStream(args[1])) {
            store.store(out, new char[0]);
        }
    }
}
