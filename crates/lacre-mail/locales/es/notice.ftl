subject = [{ $platform }] Se ha desactivado tu webhook de { environment } hacia { $origin }

environment = { $environment ->
    [test] pruebas
   *[live] producción
}

opening = { $platform } ha dejado de enviar eventos a tu webhook en { $origin }.
why = { $reason ->
    [endpoint_gone] El endpoint respondió que ya no existe.
    [consecutive_failures] { $failures ->
        [one] Una entrega falló definitivamente.
       *[other] Fallaron definitivamente { $failures } entregas seguidas.
    }
    [failing_too_long] Sus entregas llevan demasiado tiempo fallando, sin ningún éxito.
   *[manual] Se desactivó manualmente.
}

fact-account = Cuenta: { $tenant }
fact-environment = Entorno: { environment }
fact-webhook = Webhook: { $id }
fact-description = Descripción: { $description }
fact-time = Desactivado el: { $time }
fact-status = Última respuesta: HTTP { $status }

meanwhile = No se ha perdido nada. Lo que estaba pendiente, y cada evento nuevo para este webhook, se guarda como una entrega fallida que puedes reenviar. Cuando el webhook lleve 30 días desactivado, dejarán de guardarse los eventos nuevos.

recovery =
    Para recuperarlo:

    1. Repara el endpoint o cambia la URL del webhook. Un envío de prueba te muestra lo que responde, y funciona aunque el webhook esté desactivado.
    2. Abre el webhook en el portal y pulsa el botón que lo reactiva y reenvía lo que no recibió. O haz esta llamada con tu clave sk_{ $environment }_:

       POST { $url }/enable
       Authorization: Bearer <tu clave>
       Content-Type: application/json

    {"   {"}"replay": true{"}"}

warning-subject = [{ $platform }] Tu webhook de { environment } hacia { $origin } está fallando
warning-opening = { $platform } no consigue entregar eventos a tu webhook en { $origin }.
warning-why = Han fallado todos los intentos desde la hora que figura abajo.
fact-since = Falla desde: { $time }
warning-meanwhile = No se ha perdido nada. El webhook sigue activo, y cada entrega se reintenta o se guarda como una entrega fallida que puedes reenviar.

warning-recovery =
    Para recuperarlo:

    1. Repara el endpoint o cambia la URL del webhook. Cualquiera de sus entregas te muestra en el portal qué ha fallado.
    2. Abre el webhook en el portal y reenvíale lo que no recibió. O haz esta llamada con tu clave sk_{ $environment }_:

       POST { $url }/replay
       Authorization: Bearer <tu clave>
       Content-Type: application/json

    {"   {"}"include": ["dead", "pending"]{"}"}
