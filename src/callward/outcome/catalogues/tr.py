"""What the user is told, in Turkish. No suffix follows a placeholder, since it would have to agree with its sound."""

from callward.outcome.terms import Detail, NextStep, Reason

SENTENCES = {
    "draft": "İstek şu an için kontrollerden geçiyor. İşlem henüz yapılmadı.",
    "refused": "Bu istek işleme alınmadı.",
    "refused_unread": "İstek bu kez gönderilmedi.",
    "refused_again": "Bu istek yeniden gönderilmedi.",
    "awaiting": "Bu istek onay bekliyor; henüz gönderilmedi.",
    "done": "İşlem tamamlandı.",
    "done_verified": "İşlem tamamlandı ve sonucu doğrulandı.",
    "replayed": "Bu işlem daha önce yapılmıştı; tekrarlanmadı.",
    "replayed_verified": "Bu işlem daha önce yapılmış ve doğrulanmıştı; tekrarlanmadı.",
    "confirmed_by_person": "İşlemin gerçekleştiğini bir yetkili teyit etti.",
    "no_result": "İşlem gerçekleşti, ancak ayrıntılarına ulaşılamıyor.",
    "fallback": "Asıl kaynaktan yanıt alınamadı.",
    "from_cache": "Bu bilgi, önceki bir yanıtın kayıtlı kopyasıdır.",
    "from_source": "Bu bilgi yedek bir kaynaktan ({}) alındı.",
    "as_of": "Bilginin tarihi: {}.",
    "partial": "Bilgi eksik olabilir: {}",
    "may_be_stale": "Güncel olmayabilir.",
    "failed": "İşlem tamamlanamadı.",
    "failed_read": "Bilgi alınamadı.",
    "failed_unsent": "Bu istek gönderilmedi.",
    "failed_again": "İstek başarısız oldu ve yeniden gönderilmedi.",
    "nothing_changed": "Hiçbir değişiklik yapılmadı.",
    "tool_says_failed": "İşlemin bir kısmı gerçekleşmiş olabilir; yeniden denemeden önce kontrol edin.",
    "breaker_open": "Servis art arda hata verdiği için isteklere kısa bir süre ara verildi.",
    "no_journal": "İşlem kayıtlarına ulaşılamadı; bu yüzden daha önce denendiyse sonucu da kontrol edilemedi.",
    "unknown": "İşlem doğrulanamadı: gerçekleşip gerçekleşmediği bilinmiyor.",
    "partial_write": "İşlemin bir kısmı gerçekleşti; kalanı gerçekleşmemiş olabilir.",
    "still_running": "İşlem hâlâ sürüyor olabilir.",
    "key_in_doubt": "Aynı işlem için daha önce yapılan isteğin sonucu henüz belli olmadığından bu istek gönderilmedi.",
    "broken_schema": "Servisin yapılandırması hatalı; sorun sizin isteğinizde değil.",
    "permission_unverified": "Bu işlem için yetkiniz olup olmadığı kontrol edilemedi.",
    "rules_unverified": "Gerekli kontroller tamamlanamadı.",
    "passing": "Sorun geçici görünüyor.",
    "lasting": "Sorun, yeniden denemekle çözülecek gibi görünmüyor.",
    "arguments": "İstek",
    "value": "%s alanı",
    "invalid": "{} geçerli değil.",
    "needs_zone": "Saat ve saat dilimi belirtilmeli.",
    "unnamed": "İstekte, bu işlemin kabul etmediği bir bilgi var.",
    "more_problems": "Başka sorunlar da var.",
    "field_breaks": "{} alanı {} kuralına uymuyor.",
    "call_breaks": "İstek {} kuralına uymuyor.",
    "normalized": "Bazı bilgilerin biçimi, anlamı değiştirilmeden düzeltildi.",
    "operation": "İşlem numarası: {}",
    "retry_seconds": "Lütfen {} saniye sonra yeniden deneyin.",
    "retry_minutes": "Lütfen yaklaşık {} dakika sonra yeniden deneyin.",
    "retry_hours": "Lütfen yaklaşık {} saat sonra yeniden deneyin.",
    "listed_more": "{} ve {} seçenek daha",
    "or": " veya ",
    "time": "%d.%m.%Y %H:%M UTC",
}

REFUSALS = {
    Reason.UNKNOWN_TOOL: "Asistan, mevcut olmayan bir işlemi çalıştırmak istedi.",
    Reason.FORMAT: "Asistan isteği okunabilir bir biçimde iletemedi.",
    Reason.PERMISSION: "Bu işlem için yetkiniz yok.",
    Reason.ALTERED: "Az önce reddedilen istekten farklı. İstediğiniz bu mu, yoksa başka bir şey mi yapalım?",
    Reason.DENIED: "Onay verilmedi.",
    Reason.DUPLICATE: "Aynı işlem daha önce yapılmış ve yalnızca bir kez yapılabiliyor.",
    Reason.LOOP: "Az önceki deneme başarısız olduğu için yeniden denenmedi.",
    Reason.LIMIT: "Bu istek bir sınırı aşıyor.",
    Reason.UNSOURCED: "İstekte, sizden ya da kayıtlarımızdan gelmeyen bir bilgi var.",
}

FAILURES = {
    Reason.TIMEOUT: "Servis zamanında yanıt vermedi.",
    Reason.CONNECTION: "Servis bağlantısında sorun yaşandı.",
    Reason.UNAVAILABLE: "Servis hizmet veremedi.",
    Reason.RATE_LIMITED: "Servisin istek sınırı aşıldı.",
    Reason.INVALID: "Servis, verilen bilgileri kabul etmedi.",
    Reason.UNAUTHENTICATED: "Serviste oturum açılamadı.",
    Reason.FORBIDDEN: "Servis erişime izin vermedi.",
    Reason.NOT_FOUND: "Aranan kayıt bulunamadı.",
    Reason.BUSINESS_RULE: "Servisin kuralları bu işleme izin vermiyor.",
    Reason.BAD_REPLY: "Servisten güvenilir bir yanıt alınamadı.",
    Reason.CONTRACT: "Servis bağlantısı hatalı yapılandırılmış; verdiğiniz bilgilerde eksik yok.",
    Reason.TOOL_ERROR: "Serviste bir hata oluştu.",
}

APPROVALS = {
    Detail.REPEAT: "Aynı işlem daha önce yapıldı; onaylanırsa bir kez daha yapılacak.",
    Detail.REWORDED: "Aynı konudaki önceki bir istek gerçekleşmiş olabilir; işlemin iki kez yapılma riski var.",
    Detail.RELATED: "Aynı konudaki başka bir istek onay bekliyor; ikisi birlikte değerlendirilecek.",
    Detail.AFTER_DENIAL: "Aynı konudaki önceki bir istek onaylanmadı.",
    Detail.OVER_LIMIT: "Bu istek bir sınırı aşıyor.",
    Detail.AFTER_ERROR: "Önceki deneme hata verdi ama gerçekleşmiş olabilir; işlemin iki kez yapılma riski var.",
    Detail.AFTER_PAUSE: "Önceki deneme yarıda kaldı; işlemin bir kısmının iki kez yapılma riski var.",
    Detail.CHANGED: "Reddedilen istekten farklı olduğu için değişikliğin onaylanması gerekiyor.",
}

STEPS = {
    NextStep.FIX_CALL: "Asistan bunu düzeltip yeniden deneyebilir.",
    NextStep.ASK_USER: "Nasıl devam etmek istersiniz?",
    NextStep.AWAIT_APPROVAL: "Onay verildikten sonra asistan isteği gönderebilir.",
    NextStep.TRY_LATER: "Lütfen biraz sonra yeniden deneyin.",
    NextStep.VERIFY: "Lütfen yeniden denemeden önce işlemin durumunu kontrol ettirin.",
    NextStep.CONTACT_OPERATOR: "Lütfen destek ekibiyle iletişime geçin.",
    NextStep.STOP: "Asistan denemeye devam etmeyecek.",
}

LIMITS = {
    "type": "%s %s olmalı.",
    "enum": "%s şunlardan biri olmalı: %s.",
    "const": "%s %s olmalı.",
    "minimum": "%s en az %s olmalı.",
    "maximum": "%s en fazla %s olabilir.",
    "exclusiveMinimum": "%s %s değerinden büyük olmalı.",
    "exclusiveMaximum": "%s %s değerinden küçük olmalı.",
    "multipleOf": "%s %s değerinin katı olmalı.",
    "minLength": "%s en az %s karakter olmalı.",
    "maxLength": "%s en fazla %s karakter olabilir.",
    "minItems": "%s en az %s öğe içermeli.",
    "maxItems": "%s en fazla %s öğe içerebilir.",
}

RULES = {
    "required": "%s eksik.",
    "dependentRequired": "%s eksik.",
    "pattern": "%s beklenen biçimde değil.",
    "format": "%s beklenen biçimde değil.",
    "uniqueItems": "%s aynı öğeyi birden fazla kez içeriyor.",
    "json_string": "%s beklenen biçimde değil.",
    "dependencies": "%s eksik.",
}

TYPES = {
    "string": "metin",
    "integer": "tam sayı",
    "number": "sayı",
    "boolean": "evet ya da hayır",
    "array": "liste",
    "object": "alt alanlardan oluşan bir kayıt",
    "null": "boş",
}
