"""Turkish words. Names are written without diacritics; the rest in lower case, with `i` for `ı`."""

NAMES = {
    "identifier": "kimlik kimlig tckn vkn barkod yol dosya_adi eposta_adresi e_posta_adresi mail_adresi telefon tel",
    "thing": """
        kime alici lehtar hedef eposta e_posta kanal oda sohbet kullanici musteri uye calisan personel hasta ogrenci
        kisi misafir yolcu tedarikci satici sahip sahib firma sirket kurum ekip ekib grup grub hesap hesab cuzdan cari
        siparis fatura rezervasyon randevu abonelik abonelig abone gonderi kargo paket bilet basvuru
        sozlesme police urun malzeme parca stok cihaz arac plaka ucus sefer otel restoran koltuk koltug proje
        dal dosya klasor dizin belge kayit kayd tablo veritabani sunucu takip seri
        """,
    "matter": "talep taleb gorev sorun ariza sikayet etkinlik etkinlig",
    "label": "ad isim ism anahtar numara",
    "qualified": "kimlik kimlig kod referans",
    "proper": "ad isim ism",
    "secondary": "kimden gonderen gonderici kaynak kaynag katilimci atanan referans odeme islem oturum dekont",
    "amount": "tutar miktar adet aded fiyat ucret bedel toplam meblag bakiye indirim vergi sayi tane lira kurus tl",
    "text": """
        metin metn icerik icerig mesaj ileti not yorum neden sebep sebeb gerekce aciklama ozet baslik baslig konu
        detay ayrinti talimat soru cevap cevab yanit sorgu komut govde kaynak_kodu kaynak_kod
        """,
    "postal": "adres sokak cadde mahalle ilce il sehir sehr posta_kodu",
    "data": "kod deger veri girdi konum",
    "minted": "tekillik korelasyon",
    "request": """
        istek_id istek_no istek_kimligi istek_numarasi istek_anahtari istek_zamani istek_tarihi islem_anahtari
        tekrar_anahtari zaman_damgasi olusturma_zamani olusturulma_zamani deneme deneme_no
        """,
    "filler": "istemci",
    "means": "kart odeme_yontemi odeme_araci odeme_sekli kupon hediye_ceki",
    "creating": "olustur yap yeni",
    "sending": "gonder yolla",
    "deed": "havale",
    "replacement": "yeni",
    "other": """
        durum tur tipi kategori sinif yontem oncelik oncelig rol yetki bicim dil para_birimi birim doviz ulke bolge renk
        reng beden boyut sablon etiket ek tarih zaman saat gun ay yil sure baslangic bitis surum versiyon satir sayfa
        sira sifre parola soyad soyisim ad_soyad
        """,
}

# The plural, the possessive and the genitive.
ENDINGS = "lar ler lari leri i u si su in un nin nun"

_COUNTING = {
    0: "sifir",
    1: "bir birer",
    2: "iki ikişer ikiser",
    3: "üç uc üçer ucer",
    4: "dört dort dörder",
    5: "beş bes beşer",
    6: "alti altişar",
    7: "yedi yedişer",
    8: "sekiz sekizer",
    9: "dokuz dokuzar",
    10: "on onar",
    12: "düzine",
    20: "yirmi yirmişer",
    30: "otuz otuzar",
    40: "kirk kirkar",
    50: "elli ellişer",
    60: "altmiş altmis",
    70: "yetmiş yetmis",
    80: "seksen",
    90: "doksan",
    100: "yüz yuz yüzer",
    1000: "bin biner",
}
NUMBERS = {word: number for number, words in _COUNTING.items() for word in words.split()}

LOOKALIKES = "on bin"

# Counters, and the suffixes that people type without their apostrophe.
UNITS = """
    tl lira adet tane kişi kişilik kutu paket koli gece gün kilo dolar avro euro
    den dan ten tan de da te ta yi yu yü ye ya nin nun nün in un ün er ar şer şar
    """
