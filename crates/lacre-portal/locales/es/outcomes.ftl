## What a form achieved. `done-` is good news and `warn-` is not. `held-` takes the place of either
## while sending is paused.

done-saved = Cambios guardados.
warn-saved-without-headers = Cambios guardados. Se han quitado las cabeceras personalizadas guardadas, porque nunca se envían a un host nuevo: vuelve a escribirlas si las necesita.
done-signed-out = Has cerrado la sesión.
done-enabled = El webhook está activo.
done-enabled-and-replayed = El webhook está activo y se le está reenviando lo que no recibió: { $count ->
    [one] 1 entrega.
   *[other] { $count } entregas.
}
held-enabled-and-replayed = El webhook está activo. Lo que no recibió saldrá cuando se reanuden los envíos: { $count ->
    [one] 1 entrega.
   *[other] { $count } entregas.
}
done-missed-nothing = No se había perdido nada.
done-webhook-deleted = Se ha eliminado el webhook.
done-dismissed = Se ha descartado la entrega.
done-resumed = Se han reanudado los envíos.
held-resumed = La pausa de este cliente ha terminado, pero no se envía nada mientras toda la plataforma siga en pausa.
done-webhooks-enabled = Webhooks reactivados: { $count }.
warn-nothing-to-recover = En ese periodo no falló nada que se pueda reenviar, y no se ha reactivado ningún webhook.
done-tenant-created = Se ha creado el cliente.
done-tenant-deleted = Se han eliminado el cliente y sus datos.
done-logins-ended = Se han cerrado todas las sesiones y enlaces al portal de este cliente.
done-key-revoked = Se ha revocado la clave.

## Replays

warn-nothing-chosen = No se ha reenviado nada: marca primero las entregas.
warn-nothing-in-range = No hay fallos creados en ese periodo, así que no se ha reenviado nada.
warn-nothing-replayed = No se ha enviado nada.
done-replayed = { $count ->
    [one] Se está reenviando 1 entrega.
   *[other] Se están reenviando { $count } entregas.
}
held-replayed = { $count ->
    [one] Se reenviará 1 entrega cuando se reanuden los envíos.
   *[other] Se reenviarán { $count } entregas cuando se reanuden los envíos.
}
warn-replayed-when-resumed = Entregas que saldrán cuando se reanude su cliente: { $count }.
warn-skipped-Delivered = Omitidas por haberse entregado después de cargar la página: { $count }.
warn-skipped-InFlight = Omitidas por tener un intento en curso: { $count }.
warn-skipped-Queued = Omitidas por haberse reenviado ya: { $count }.
warn-skipped-Cancelled = Omitidas por estar descartadas o canceladas: { $count }.
warn-skipped-Erased = Omitidas por haberse borrado su evento: { $count }.
warn-skipped-WebhookDisabled = Omitidas porque su webhook está desactivado: { $count }. Actívalo primero.
warn-skipped-WebhookDeleted = Omitidas por haberse eliminado su webhook: { $count }.
warn-skipped-Missing = Omitidas porque ya no existen: { $count }.
done-dismissed-many = Fallos descartados: { $count }.
warn-nothing-dismissed = No se creó ningún fallo en ese periodo, así que no se ha descartado nada.
done-recovered-letters = Entregas fallidas que se reenvían: { $count }.
done-recovered-retries = Reintentos en espera que tienen un intento adicional: { $count }.
held-recovered-letters = Entregas fallidas que saldrán cuando se reanuden los envíos: { $count }.
held-recovered-retries = Reintentos en espera que tendrán un intento adicional cuando se reanuden los envíos: { $count }.
